// One of the three planes: its slice, its zoom, and where its voxels lie on the screen. In radiological
// orientation, both screen axes of every plane run against the voxel axes.

/** @import { ClientPoint, Voxel } from "liverflow/writers/report/scripts/types.js" */
/** @import { Viewer } from "liverflow/writers/report/scripts/viewer.js" */
import { byId, one } from "liverflow/writers/report/scripts/dom.js";
import { MARGIN_PIXELS } from "liverflow/writers/report/scripts/labels.js";
import { clamp } from "liverflow/writers/report/scripts/numbers.js";
import { PaneInput } from "liverflow/writers/report/scripts/pane_input.js";
import { PanePainter } from "liverflow/writers/report/scripts/pane_painter.js";

const MOST_ZOOM = 16;
const CURSOR_STEP_PIXELS = 6; // of the screen, so that zooming in makes the step finer

export class Pane {
  columns = 1;
  rows = 1;
  pixelMm = [1, 1];
  zoom = 1;
  centre = [0, 0]; // the column and the row in the middle of the canvas

  /**
   * @param {Viewer} viewer
   * @param {string} id
   * @param {{ across: number, down: number, through: number }} axes of the scan
   */
  constructor(viewer, id, { across, down, through }) {
    this.viewer = viewer;
    this.across = across;
    this.down = down;
    this.through = through;
    this.element = byId(id);
    this.canvas = one("canvas", HTMLCanvasElement, this.element);
    this.slider = one("input", HTMLInputElement, this.element);
    this.readout = one("output", HTMLOutputElement, this.element);
    this.painter = new PanePainter(this);
    new PaneInput(this).listen();
    this.slider.oninput = () => this.go(this.alongSlider(this.slider.valueAsNumber - 1));
    one("button", HTMLButtonElement, this.element).onclick = () => viewer.enlarge(this);
    new ResizeObserver(() => viewer.draw()).observe(this.canvas);
  }

  reset() {
    const { shape, spacingMm } = this.viewer.scene;
    this.columns = shape[this.across];
    this.rows = shape[this.down];
    this.pixelMm = [spacingMm[this.across], spacingMm[this.down]];
    this.slider.min = "1";
    this.slider.max = String(shape[this.through]);
    this.zoom = 1;
    this.centre = [this.columns / 2, this.rows / 2];
    this.painter = new PanePainter(this);
  }

  get slice() {
    return this.viewer.point[this.through];
  }

  /**
   * The slider runs as the slices' numbers do. This turns an index into a place on it, and back.
   * @param {number} index
   */
  alongSlider(index) {
    const { names, rising } = this.viewer.scene.slices[this.through];
    return rising ? index : names.length - 1 - index;
  }

  get pixelsPerMm() {
    const width = Math.max(this.canvas.clientWidth - 2 * MARGIN_PIXELS, 1);
    const height = Math.max(this.canvas.clientHeight - 2 * MARGIN_PIXELS, 1);
    const fit = Math.min(width / (this.columns * this.pixelMm[0]), height / (this.rows * this.pixelMm[1]));
    return this.zoom * fit;
  }

  /** From columns and rows to the page's pixels within the canvas. */
  get placement() {
    const { pixelsPerMm } = this;
    return new DOMMatrix()
      .translate(this.canvas.clientWidth / 2, this.canvas.clientHeight / 2)
      .scale(this.pixelMm[0] * pixelsPerMm, this.pixelMm[1] * pixelsPerMm)
      .translate(-this.centre[0], -this.centre[1]);
  }

  /** @param {Path2D} path in columns and rows */
  placed(path) {
    const copy = new Path2D();
    copy.addPath(path, this.placement);
    return copy;
  }

  /** @param {Voxel} voxel */
  inPlane(voxel) {
    return [this.columns - 0.5 - voxel[this.across], this.rows - 0.5 - voxel[this.down]];
  }

  /** @param {Voxel} voxel */
  onScreen(voxel) {
    return this.placement.transformPoint(new DOMPoint(...this.inPlane(voxel)));
  }

  /**
   * With fractions; a voxel's centre is whole.
   * @param {ClientPoint} point
   */
  voxelUnder({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const { x, y } = this.placement.inverse().transformPoint(new DOMPoint(clientX - left, clientY - top));
    const voxel = [...this.viewer.point];
    voxel[this.across] = this.columns - 0.5 - x;
    voxel[this.down] = this.rows - 0.5 - y;
    return voxel;
  }

  /** @param {number} slice */
  go(slice) {
    if (!this.viewer.hasScan || this.viewer.tool?.busy) return; // a stroke stays on its slice
    this.viewer.goTo(this.viewer.point.with(this.through, slice));
  }

  /** @param {number[]} direction */
  moveCursor([right, down]) {
    const point = [...this.viewer.point];
    point[this.across] -= right * Math.max(Math.round(CURSOR_STEP_PIXELS / this.placement.a), 1);
    point[this.down] -= down * Math.max(Math.round(CURSOR_STEP_PIXELS / this.placement.d), 1);
    this.viewer.goTo(point);
  }

  /**
   * @param {number} columns
   * @param {number} rows
   */
  moveCentre(columns, rows) {
    const [column, row] = this.centre;
    this.centre = [clamp(column + columns, 0, this.columns), clamp(row + rows, 0, this.rows)];
    this.viewer.redraw();
  }

  /** @param {number[]} pixels by which the image moves */
  pan([right, down]) {
    this.moveCentre(-right / this.placement.a, -down / this.placement.d);
  }

  /**
   * @param {Voxel} voxel that stays in its place
   * @param {number} factor
   */
  zoomAbout(voxel, factor) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const [column, row] = this.inPlane(voxel);
    const share = 1 - this.zoom / zoom;
    this.moveCentre((column - this.centre[0]) * share, (row - this.centre[1]) * share);
    this.zoom = zoom;
    if (zoom === 1) this.centre = [this.columns / 2, this.rows / 2];
  }

  /** @param {number} fieldMm how much to show around the cursor, if that is less than the whole plane */
  zoomToField(fieldMm) {
    const widestMm = Math.max(this.columns * this.pixelMm[0], this.rows * this.pixelMm[1]);
    if (widestMm <= fieldMm) return;
    this.zoom = widestMm / fieldMm;
    this.centre = this.inPlane(this.viewer.point);
  }

  /** @param {Voxel} voxel */
  keepInSight(voxel) {
    const { x, y } = this.onScreen(voxel);
    const isInSight = x >= 0 && y >= 0 && x <= this.canvas.clientWidth && y <= this.canvas.clientHeight;
    if (!isInSight) this.centre = this.inPlane(voxel);
  }

  draw() {
    this.painter.paint();
    const { names, total } = this.viewer.scene.slices[this.through];
    const name = names[this.slice];
    const mm = this.viewer.positionMm()[this.through];
    const [counted, placed] = this.readout.children;
    counted.textContent = total ? `${name} of ${total}` : name;
    placed.textContent = ` · ${(mm < 0 ? "LPI" : "RAS")[this.through]} ${Math.abs(mm).toFixed(0)} mm`;
    this.slider.valueAsNumber = this.alongSlider(this.slice) + 1;
    this.slider.ariaValueText = name;
  }
}
