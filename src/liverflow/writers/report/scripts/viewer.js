// Three planes, the surface and their controls: what the report and the review page share.

/** @import { MapLayer } from "liverflow/writers/report/scripts/map_layer.js" */
/** @import { Patch, Region, Scene, Tool, Voxel } from "liverflow/writers/report/scripts/types.js" */
import { all, buttonById, byId, closestTo, inputById, one } from "liverflow/writers/report/scripts/dom.js";
import { isBrowserShortcut, isTyping } from "liverflow/writers/report/scripts/gestures.js";
import { clamp } from "liverflow/writers/report/scripts/numbers.js";
import { Pane } from "liverflow/writers/report/scripts/pane.js";
import { Surface } from "liverflow/writers/report/scripts/surface.js";

/** @type {Scene} */
const NO_SCENE = {
  shape: [],
  spacingMm: [],
  affine: [],
  slices: [],
  mainAxis: 2,
  focus: [],
  white: 1,
  regions: [],
  patches: [],
  lesions: [],
};

export class Viewer {
  scene = NO_SCENE;
  /** @type {Uint8Array} the square roots of the signal, with the first axis fastest */
  greys = new Uint8Array();
  strides = [1, 1, 1];
  toPatient = new DOMMatrix();
  /** @type {Record<string, Uint8Array>} labels, on the grid of the greys */
  layers = {};
  layersVersion = 0;
  /** @type {Region[]} */
  regions = [];
  /** @type {Voxel} where the planes meet */
  point = [0, 0, 0];
  windowTable = new Uint32Array(256);
  /** @type {MapLayer | null} between the scan and the outlines */
  map = null;
  /** @type {Tool | null} */
  tool = null;
  cursorShown = false;
  linesOnly = false;
  printing = false;
  frameRequest = 0;

  constructor() {
    this.element = one(".viewer", HTMLElement);
    this.controls = {
      outline: inputById("outline"),
      level: inputById("level"),
      width: inputById("width"),
      reset: buttonById("reset"),
    };
    /** @type {Pane[]} by the axis that runs through each */
    this.panes = [
      new Pane(this, "sagittal", { across: 1, down: 2, through: 0 }),
      new Pane(this, "coronal", { across: 0, down: 2, through: 1 }),
      new Pane(this, "axial", { across: 0, down: 1, through: 2 }),
    ];
    this.main = this.panes[2];
    /** @type {Surface} */
    this.surface = new Surface(this, byId("surface"));
    this.listen();
  }

  listen() {
    const { level, width, reset, outline } = this.controls;
    for (const slider of [level, width]) slider.oninput = () => this.shiftWindow(0, 0);
    reset.onclick = () => this.reset();
    addEventListener("input", (event) => {
      if (!closestTo(event, "#outline, [data-layer]")) return;
      this.redraw();
      this.surface.draw();
    });
    addEventListener("click", (event) => {
      const position = closestTo(event, "[data-position]")?.dataset.position;
      if (position && this.hasScan) this.visit(JSON.parse(position));
    });
    addEventListener("keydown", (event) => {
      if (event.key.toLowerCase() !== "o" || isBrowserShortcut(event) || isTyping(event)) return;
      event.preventDefault();
      outline.click();
    });
    matchMedia("print").onchange = ({ matches }) => {
      this.printing = matches;
      this.draw();
      this.surface.draw();
    };
  }

  get hasScan() {
    return this.scene !== NO_SCENE;
  }

  /**
   * With `keepView`, the slices, the zoom and the window stay as they are.
   * @param {Scene} scene
   * @param {Uint8Array} greys
   * @param {Patch[]} patches
   */
  show(scene, greys, patches, { keepView = false } = {}) {
    this.scene = scene;
    this.greys = greys;
    this.layers = {};
    this.strides = [1, scene.shape[0], scene.shape[0] * scene.shape[1]];
    this.toPatient = new DOMMatrix(scene.affine);
    this.apply(patches);
    this.setRegions(scene.regions);
    if (!keepView) this.reset();
  }

  /**
   * Another image on the same grid.
   * @param {Uint8Array} greys
   * @param {number} white the top of its own first window
   */
  swapGreys(greys, white) {
    this.greys = greys;
    this.resetWindow(white);
  }

  /** @param {string} name */
  layer(name) {
    this.layers[name] ??= new Uint8Array(this.greys.length);
    return this.layers[name];
  }

  /** @param {Region[]} regions */
  setRegions(regions) {
    this.regions = regions;
    for (const region of regions) this.layer(region.layer);
    this.layersVersion++;
    this.redraw();
  }

  /**
   * Returns the patches that take these back.
   * @param {Patch[]} patches
   */
  apply(patches) {
    const back = patches.map((patch) => applyPatch(patch, this.layer(patch.layer), this.strides));
    this.layersVersion++;
    this.redraw();
    return back.reverse();
  }

  /** @param {string} layer */
  shows(layer) {
    return this.controls.outline.checked && this.isTicked(layer);
  }

  /**
   * A layer without a switch is always on.
   * @param {string} layer
   */
  isTicked(layer) {
    return all(`[data-layer="${CSS.escape(layer)}"]`, HTMLInputElement).every((box) => box.checked);
  }

  reset() {
    if (!this.hasScan) return;
    for (const box of all("#outline, [data-layer]", HTMLInputElement)) box.checked = true;
    this.point = [...this.scene.focus];
    this.cursorShown = false;
    for (const pane of this.panes) pane.reset();
    this.enlarge(this.panes[this.scene.mainAxis]);
    this.surface.reset();
    this.resetWindow(this.scene.white);
    this.draw();
  }

  /** @param {number} white */
  resetWindow(white) {
    this.controls.level.valueAsNumber = Math.sqrt(white / 2);
    this.controls.width.valueAsNumber = Math.sqrt(white);
    this.shiftWindow(0, 0);
  }

  /** @param {Pane} main */
  enlarge(main) {
    const [upper, lower] = this.panes.toReversed().filter((pane) => pane !== main);
    main.element.style.gridArea = "main";
    upper.element.style.gridArea = "upper";
    lower.element.style.gridArea = "lower";
    this.main = main;
  }

  /**
   * The voxels and both sliders hold square roots of the signal, which gives finer steps in the dark.
   * @param {number} levelBy
   * @param {number} widthBy
   */
  shiftWindow(levelBy, widthBy) {
    this.controls.level.valueAsNumber += levelBy;
    this.controls.width.valueAsNumber += widthBy;
    const level = this.controls.level.valueAsNumber ** 2;
    const width = this.controls.width.valueAsNumber ** 2;
    this.windowTable = Uint32Array.from({ length: 256 }, (_, root) => {
      const grey = Math.round(255 * clamp(((root / 255) ** 2 - level) / width + 0.5, 0, 1));
      return 0xff000000 | (0x010101 * grey); // opaque, with red, green and blue alike
    });
    this.redraw();
  }

  /** @param {Voxel} voxel */
  goTo(voxel) {
    const point = voxel.map((index, axis) => clamp(Math.round(index), 0, this.scene.shape[axis] - 1));
    const moved = point.map((index, axis) => index !== this.point[axis]);
    for (const pane of this.panes) {
      if (moved[pane.across] || moved[pane.down]) pane.keepInSight(point);
    }
    this.point = point;
    this.redraw();
  }

  /** @param {Voxel} voxel */
  positionMm(voxel = this.point) {
    const { x, y, z } = this.toPatient.transformPoint(new DOMPoint(...voxel));
    return [x, y, z];
  }

  /** @param {number[]} positionMm */
  voxelAt(positionMm) {
    const { x, y, z } = this.toPatient.inverse().transformPoint(new DOMPoint(...positionMm));
    return [x, y, z];
  }

  /** @param {number[]} positionMm */
  visit(positionMm) {
    this.goTo(this.voxelAt(positionMm));
    this.cursorShown = true;
    this.draw();
    this.focus();
    this.element.scrollIntoView({ block: "nearest" });
  }

  focus() {
    this.main.canvas.focus({ preventScroll: true });
  }

  /** At the next frame. */
  redraw() {
    this.frameRequest ||= requestAnimationFrame(() => this.draw());
  }

  draw() {
    cancelAnimationFrame(this.frameRequest);
    this.frameRequest = 0;
    if (!this.hasScan) return;
    for (const pane of this.panes) pane.draw();
  }
}

/**
 * Returns the patch that takes it back.
 * @param {Patch} patch
 * @param {Uint8Array} labels
 * @param {number[]} strides
 * @returns {Patch}
 */
function applyPatch({ layer, start, shape, values }, labels, strides) {
  const former = new Uint8Array(values.length);
  for (let z = 0, from = 0; z < shape[2]; z++) {
    for (let y = 0; y < shape[1]; y++) {
      let to = start[0] + (start[1] + y) * strides[1] + (start[2] + z) * strides[2];
      for (let x = 0; x < shape[0]; x++, from++, to++) {
        if (!values[from]) continue;
        former[from] = labels[to] + 1;
        labels[to] = values[from] - 1;
      }
    }
  }
  return { layer, start, shape, values: former };
}
