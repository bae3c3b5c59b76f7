// What a press, a drag and the keys do in a plane while a tool is chosen. The server works out each edit.

/** @import { Page } from "liverflow/review/scripts/page.js" */
/** @import { Stroke } from "liverflow/review/scripts/types.js" */
/** @import { Pane } from "liverflow/writers/report/scripts/pane.js" */
/** @import { Voxel } from "liverflow/writers/report/scripts/types.js" */
import { dragByKeys } from "liverflow/review/scripts/dragging.js";
import { askForPreview, dropPreview } from "liverflow/review/scripts/previews.js";
import { Ruler } from "liverflow/review/scripts/ruler.js";
import { all, byId, inputById, selectById } from "liverflow/writers/report/scripts/dom.js";
import { clamp } from "liverflow/writers/report/scripts/numbers.js";

const PIXELS_A_STEP = 9; // of a drag for more or less
const MOST_POINTS = Number(byId("editing").dataset.mostPoints);

/**
 * What a drag does: it sets an `amount`, draws a `path` or a `line`, or moves a `point`.
 * Where `adds` and `target` are not given, the controls say them.
 * @typedef {{ kind: string, drag: "amount" | "path" | "line" | "point", adds?: boolean, target?: string }} Editing
 */

/** @type {Record<string, { hint: string, editing?: Editing }>} */
const TOOLS = {
  look: { hint: "Choose a tool to correct the mask, or give your verdict." },
  ruler: { hint: "Drag to measure a distance. A click clears the lines." },
  pour: {
    hint: "Click in the middle of what is missing. Drag right to add more, or left to add less. Drag inside the mask to widen all of it.",
    editing: { kind: "water", drag: "amount", adds: true },
  },
  drain: {
    hint: "Click in the middle of what does not belong. Drag right to remove more, or left to remove less. Drag outside the mask to tighten all of it.",
    editing: { kind: "water", drag: "amount", adds: false },
  },
  brush: { hint: "Drag to paint.", editing: { kind: "brush", drag: "path" } },
  lasso: { hint: "Drag around an area.", editing: { kind: "lasso", drag: "path" } },
  boundary: {
    hint: "Drag a boundary between segments onto its vein, or click the vein beside it.",
    editing: { kind: "boundary", drag: "point" },
  },
  mark: {
    hint: "Click in the middle of a lesion to outline it. Drag right to widen it, or left to narrow it. That works on a marked lesion too.",
    editing: { kind: "mark", drag: "amount", adds: true, target: "lesion" },
  },
  split: {
    hint: "Drag a line across a lesion to cut it in two, through all its slices. A click takes its separate pieces apart.",
    editing: { kind: "split", drag: "line", adds: false, target: "lesion" },
  },
  join: {
    hint: "Drag from one lesion to another, or select one in the list and click the other.",
    editing: { kind: "join", drag: "line", adds: true, target: "lesion" },
  },
};

/**
 * @param {Page} page
 * @param {string} name
 */
export function chooseTool(page, name) {
  const { viewer } = page;
  const { hint, editing } = TOOLS[name];
  if (viewer.tool?.busy) viewer.tool.cancel();
  viewer.linesOnly = name === "boundary"; // or the veins would be hidden
  if (editing) viewer.tool = new EditingTool(page, editing);
  else viewer.tool = name === "ruler" ? new Ruler(page) : null;
  for (const button of all("[data-tool]", HTMLElement))
    button.ariaPressed = String(button.dataset.tool === name);
  for (const option of all("[data-for]", HTMLElement)) option.hidden = !option.dataset.for?.includes(name);
  byId("hint").textContent = hint;
  viewer.redraw();
}

/** @param {string} id */
function numberIn(id) {
  const { valueAsNumber, min, max } = inputById(id);
  return clamp(valueAsNumber || 0, Number(min), Number(max));
}

export class EditingTool {
  /** @type {Stroke | null} */
  stroke = null;
  /** @type {Stroke | null} finished, and drawn until its answer comes */
  sent = null;
  /** @type {Pane | null} */
  pane = null;
  /** @type {{ pane: Pane, voxel: Voxel } | null} */
  hovered = null;
  /** @type {[number, number]} */
  moreRange = [0, 0];

  /**
   * @param {Page} page
   * @param {Editing} editing
   */
  constructor(page, editing) {
    this.page = page;
    this.viewer = page.viewer;
    this.editing = editing;
    this.kind = editing.kind;
    // The page draws these itself. The server previews the others.
    this.isDrawn = editing.drag === "path" || editing.drag === "line";
  }

  get busy() {
    return this.stroke !== null;
  }

  /**
   * @param {Pane} pane
   * @param {Voxel} voxel
   */
  press(pane, voxel) {
    if (!this.page.isReady || this.busy) return;
    this.stroke = {
      tool: this.kind,
      target: this.editing.target ?? selectById("target").value,
      lesion: this.page.lesions.selected,
      adds: this.editing.adds ?? !inputById("erase").checked,
      points: [this.bounded(voxel)],
      axis: pane.through,
      radiusMm: numberIn("radius"),
      slices: numberIn("slices"),
      more: 0,
    };
    this.pane = pane;
    this.moreRange = [-99, 99]; // until the first preview says
    if (!this.isDrawn) this.viewer.goTo(voxel); // so that all three planes show the change
    this.showStroke();
  }

  /**
   * A little beyond the scan, so that a lasso can go around its edge.
   * @param {Voxel} voxel
   */
  bounded(voxel) {
    return voxel.map((at, axis) => Number(clamp(at, -1.5, this.viewer.scene.shape[axis] + 0.5).toFixed(2)));
  }

  /** @param {Voxel} voxel */
  move(voxel) {
    if (!this.stroke || !this.pane) return;
    const { points } = this.stroke;
    if (this.editing.drag === "amount") {
      const from = this.pane.onScreen(points[0]);
      const to = this.pane.onScreen(voxel);
      const rightAndUp = to.x - from.x + (from.y - to.y);
      this.setMore(Math.trunc(rightAndUp / PIXELS_A_STEP));
      return;
    }
    if (this.editing.drag !== "path") points[1] = this.bounded(voxel);
    else if (points.length < MOST_POINTS) points.push(this.bounded(voxel));
    this.showStroke();
  }

  /**
   * @param {Pane} pane
   * @param {number[]} arrow
   */
  nudge(pane, arrow) {
    if (this.stroke && this.editing.drag === "amount") {
      const [right, down] = arrow;
      this.setMore(this.stroke.more + right - down);
    } else {
      pane.moveCursor(arrow);
      this.move(this.viewer.point);
    }
  }

  /** @param {number} wanted */
  setMore(wanted) {
    const more = clamp(wanted, ...this.moreRange);
    if (!this.stroke || more === this.stroke.more) return;
    this.stroke.more = more;
    this.showStroke();
  }

  showStroke() {
    if (!this.isDrawn) askForPreview(this.page, this);
    this.viewer.redraw();
  }

  async release() {
    const { stroke } = this;
    if (!stroke) return;
    this.stroke = null;
    this.sent = stroke;
    await this.page.change("edit", stroke);
    if (this.sent === stroke) this.sent = null;
    this.viewer.redraw();
  }

  cancel() {
    this.stroke = null;
    dropPreview(this.page);
    this.viewer.redraw();
  }

  /** @param {{ pane: Pane, voxel: Voxel } | null} place */
  hover(place) {
    this.hovered = place;
    if (this.kind === "brush") this.viewer.redraw();
  }

  /**
   * @param {Pane} pane
   * @param {KeyboardEvent} event
   */
  key(pane, event) {
    return dragByKeys(this, pane, event);
  }

  /**
   * Under the pointer; or without one, at the cursor of the plane that has the focus.
   * @param {Pane} pane
   */
  brushPlace(pane) {
    if (this.hovered) return this.hovered.pane === pane ? this.hovered.voxel : null;
    return pane.canvas.matches(":focus") ? this.viewer.point : null;
  }

  /**
   * @param {Pane} pane
   * @param {CanvasRenderingContext2D} context
   */
  draw(pane, context) {
    const stroke = this.stroke ?? this.sent;
    const adds = stroke ? stroke.adds : !inputById("erase").checked;
    const colour = adds ? "#4fd18b" : "#ff7b72";
    context.strokeStyle = colour;
    context.fillStyle = `${colour}40`;
    context.lineWidth = 1;
    context.lineCap = "round";
    context.lineJoin = "round";
    const brushPlace = this.kind === "brush" ? this.brushPlace(pane) : null;
    if (brushPlace) {
      const { x, y } = pane.onScreen(brushPlace);
      context.beginPath();
      context.arc(x, y, numberIn("radius") * pane.pixelsPerMm, 0, 2 * Math.PI);
      context.stroke();
    }
    if (!this.isDrawn || !stroke || pane !== this.pane) return;
    context.beginPath();
    // The first point twice, so that a click is a dot.
    for (const point of [stroke.points[0], ...stroke.points]) {
      const { x, y } = pane.onScreen(point);
      context.lineTo(x, y);
    }
    if (this.kind === "lasso") context.fill();
    if (this.kind === "brush") {
      context.strokeStyle = `${colour}70`;
      context.lineWidth = 2 * stroke.radiusMm * pane.pixelsPerMm;
    }
    context.stroke();
  }
}
