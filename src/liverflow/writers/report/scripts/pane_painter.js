// Draws a plane: the scan, a map, the outlines, their labels, the cursor and the tool.

/** @import { Pane } from "liverflow/writers/report/scripts/pane.js" */
/** @import { Label, Region, Run } from "liverflow/writers/report/scripts/types.js" */
import { chequered, extentOf, hatch, trace } from "liverflow/writers/report/scripts/borders.js";
import { contextOf, element } from "liverflow/writers/report/scripts/dom.js";
import {
  LABEL_HEIGHT,
  LEAST_NAMED_AREA,
  MARGIN_PIXELS,
  MOST_NAMED_LESIONS,
  placesAround,
  writeLabels,
} from "liverflow/writers/report/scripts/labels.js";

export const REMOVED_LAYER = "graft"; // its switch also hides a cut that is made of segments
const CURSOR_COLOUR = "#8fd0ff";
const PRINT_DENSITY = 3;

/** @typedef {{ region: Region, line: Path2D, area: Path2D, runs: Run[] }} Traced */
/** @typedef {Label & { topLeft: DOMPoint, bottomRight: DOMPoint }} LesionLabel */

export class PanePainter {
  /** @type {{ slice: number, windowTable: Uint32Array } | null} what `greyCanvas` shows */
  greyOf = null;
  /** @type {{ slice: number, version: number, regions: Traced[] } | null} */
  traced = null;
  /** @type {{ text: string }[]} those that found room */
  labels = [];

  /** @param {Pane} pane */
  constructor(pane) {
    this.pane = pane;
    this.viewer = pane.viewer;
    this.context = contextOf(pane.canvas);
    this.greyCanvas = element("canvas", { width: pane.columns, height: pane.rows });
  }

  paint() {
    const { pane, viewer, context } = this;
    const { canvas } = pane;
    const density = viewer.printing ? PRINT_DENSITY : devicePixelRatio;
    const width = Math.max(Math.round(canvas.clientWidth * density), 1);
    const height = Math.max(Math.round(canvas.clientHeight * density), 1);
    if (canvas.width !== width) canvas.width = width;
    if (canvas.height !== height) canvas.height = height;
    context.reset();
    context.scale(density, density);
    this.drawPicture(this.greyPicture());
    viewer.map?.draw(pane, context, density);
    context.lineCap = "round";
    for (const traced of this.tracedRegions()) this.drawRegion(traced, density);
    const lesions = this.markLesions();
    this.labels = writeLabels(context, [...lesions, ...this.segmentLabels(lesions)]);
    this.drawCursor();
    if (!viewer.scene.unscaled) this.drawScaleBar();
    viewer.tool?.draw(pane, context);
  }

  /** @param {HTMLCanvasElement} picture with a pixel for each of the plane's voxels */
  drawPicture(picture) {
    const { a: pixelWidth, d: pixelHeight, e: left, f: top } = this.pane.placement;
    this.context.drawImage(picture, left, top, pixelWidth * picture.width, pixelHeight * picture.height);
  }

  /**
   * Copies the plane's slice of `voxels`, row by row.
   * @param {Uint8Array} voxels
   * @param {Uint8Array | Uint32Array} into
   * @param {number} frame the places that `into` has beyond each side of the slice
   * @param {Uint32Array} [table] what each value becomes
   */
  copySlice(voxels, into, frame, table) {
    const { across, down, through, columns, rows, slice } = this.pane;
    const { strides } = this.viewer;
    const columnStride = strides[across];
    for (let row = 0; row < rows; row++) {
      let from = slice * strides[through] + (rows - 1 - row) * strides[down] + (columns - 1) * columnStride;
      let to = (row + frame) * (columns + 2 * frame) + frame;
      for (let column = 0; column < columns; column++, from -= columnStride) {
        into[to++] = table ? table[voxels[from]] : voxels[from];
      }
    }
  }

  greyPicture() {
    const { columns, rows, slice } = this.pane;
    const { greys, windowTable } = this.viewer;
    if (this.greyOf?.slice !== slice || this.greyOf.windowTable !== windowTable) {
      const pixels = new ImageData(columns, rows);
      this.copySlice(greys, new Uint32Array(pixels.data.buffer), 0, windowTable);
      contextOf(this.greyCanvas).putImageData(pixels, 0, 0);
      this.greyOf = { slice, windowTable };
    }
    return this.greyCanvas;
  }

  tracedRegions() {
    const { slice } = this.pane;
    const { layersVersion: version } = this.viewer;
    if (this.traced?.slice !== slice || this.traced.version !== version) {
      this.traced = { slice, version, regions: this.traceRegions() };
    }
    return this.traced.regions;
  }

  traceRegions() {
    const { columns, rows } = this.pane;
    /** @type {Record<string, Uint8Array>} */
    const planes = {};
    for (const layer of new Set(this.viewer.regions.map((region) => region.layer))) {
      planes[layer] = new Uint8Array((columns + 2) * (rows + 2));
      this.copySlice(this.viewer.layers[layer], planes[layer], 1);
    }
    return this.viewer.regions
      .filter(({ layer, values }) => values.some((value) => planes[layer].includes(value)))
      .map((region) => ({ region, ...trace(planes[region.layer], columns, rows, region.values) }));
  }

  /**
   * @param {Traced} traced
   * @param {number} density
   */
  drawRegion({ region, line, area }, density) {
    const { pane, viewer, context } = this;
    if (!viewer.shows(region.style === "removed" ? REMOVED_LAYER : region.layer)) return;
    const style = viewer.linesOnly || viewer.map ? "line" : region.style;
    if (style === "removed") hatch(context, pane.placed(area), density, "#00000040");
    if (style === "filled") {
      context.fillStyle = `${region.colour}30`;
      context.fill(pane.placed(area));
    }
    const isLesion = region.style === "lesion" || region.style === "candidate";
    if (isLesion) {
      context.strokeStyle = "#00000070"; // sets it off from any ground
      context.lineWidth = 3.5;
      context.stroke(pane.placed(line));
    }
    // The border comes in pieces of a voxel each, so a dashed one is made by a chequered ink.
    context.strokeStyle = region.style === "candidate" ? chequered(region.colour) : region.colour;
    if (viewer.map && region.style === "filled") context.strokeStyle = "#ffffff"; // its own would be lost
    context.lineWidth = isLesion ? 2 : 1.5;
    context.stroke(pane.placed(line));
  }

  /**
   * Draws each lesion's longest diameter on the slice where that was measured, and returns their labels.
   * @returns {LesionLabel[]}
   */
  markLesions() {
    const { pane, viewer, context } = this;
    const { through, slice } = pane;
    const here = viewer.scene.lesions.filter(
      ({ layer, first, last }) => viewer.shows(layer) && first[through] <= slice && slice <= last[through],
    );
    for (const { colour, diameter } of here) {
      if (!diameter.length || !diameter.every((end) => Math.round(end[through]) === slice)) continue;
      context.strokeStyle = colour;
      context.lineWidth = 1;
      context.beginPath();
      for (const { x, y } of diameter.map((end) => pane.onScreen(end))) context.lineTo(x, y);
      context.stroke();
    }
    return here.slice(0, MOST_NAMED_LESIONS).map(({ text, colour, first, last }) => {
      const topLeft = pane.onScreen(last);
      const bottomRight = pane.onScreen(first);
      const places = placesAround(topLeft.x, topLeft.y, bottomRight.x, bottomRight.y);
      return { text, colour, topLeft, bottomRight, places };
    });
  }

  /**
   * Only on the large plane, and not while a tool is in use, where they would hide what it works on.
   * @param {LesionLabel[]} lesions
   * @returns {Label[]}
   */
  segmentLabels(lesions) {
    const { pane, viewer } = this;
    if (viewer.tool || pane !== viewer.main) return [];
    const { placement } = pane;
    return this.tracedRegions().flatMap(({ region, runs }) => {
      if (!region.label || !viewer.shows(region.layer)) return [];
      const clear = runs.filter((run) => !wouldCover(placement.transformPoint(run), lesions));
      if (!clear.length) return [];
      const { count, middles } = extentOf(clear);
      if (count * placement.a * placement.d < 2 * LEAST_NAMED_AREA) return [];
      const places = middles.map((middle) => placement.transformPoint(middle)).map(({ x, y }) => [x, y]);
      return [{ text: region.label, colour: "#ffffff", places }];
    });
  }

  /** With ticks at the edges, where the other two planes cut this one. */
  drawCursor() {
    const { pane, viewer, context } = this;
    const { clientWidth: width, clientHeight: height } = pane.canvas;
    const { x, y } = pane.onScreen(viewer.point);
    context.fillStyle = CURSOR_COLOUR;
    for (const top of [MARGIN_PIXELS, height - MARGIN_PIXELS - 6]) context.fillRect(x - 0.5, top, 1, 6);
    for (const left of [MARGIN_PIXELS, width - MARGIN_PIXELS - 6]) context.fillRect(left, y - 0.5, 6, 1);
    if (!viewer.cursorShown && !pane.canvas.matches(":focus-visible")) return;
    for (const start of [-13, 4]) {
      context.fillRect(x + start, y - 0.75, 9, 1.5);
      context.fillRect(x - 0.75, y + start, 1.5, 9);
    }
  }

  drawScaleBar() {
    const { context } = this;
    const { pixelsPerMm, canvas } = this.pane;
    const { clientWidth: width, clientHeight: height } = canvas;
    const barMm = [50, 20, 10, 5].find((mm) => mm * pixelsPerMm < width / 3) ?? 2;
    context.fillStyle = "#dfe6ee";
    context.font = "10px sans-serif";
    context.textAlign = "right";
    context.textBaseline = "alphabetic";
    context.fillRect(width - 8 - barMm * pixelsPerMm, height - 5, barMm * pixelsPerMm, 1.5);
    context.fillText(`${barMm / 10} cm`, width - 8, height - 8);
  }
}

/**
 * @param {DOMPoint} middle of a label
 * @param {LesionLabel[]} lesions
 */
function wouldCover({ x, y }, lesions) {
  return lesions.some(({ topLeft, bottomRight }) => {
    const isAcross = x >= topLeft.x - LABEL_HEIGHT && x <= bottomRight.x + LABEL_HEIGHT;
    return isAcross && y >= topLeft.y - LABEL_HEIGHT / 2 && y <= bottomRight.y + LABEL_HEIGHT / 2;
  });
}
