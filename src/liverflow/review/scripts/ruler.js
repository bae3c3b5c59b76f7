// Distances in a plane. They change no mask, and last until another tool or scan is chosen.

/** @import { Page } from "liverflow/review/scripts/page.js" */
/** @import { Opened } from "liverflow/review/scripts/types.js" */
/** @import { Pane } from "liverflow/writers/report/scripts/pane.js" */
/** @import { Voxel } from "liverflow/writers/report/scripts/types.js" */
import { dragByKeys } from "liverflow/review/scripts/dragging.js";
import { say } from "liverflow/review/scripts/wording.js";

const COLOUR = "#7df9ff";

/** @typedef {{ pane: Pane, from: Voxel, to: Voxel, opened: Opened | null }} Line */

export class Ruler {
  /** @type {Line[]} */
  lines = [];
  /** @type {Line | null} */
  dragged = null;

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    this.viewer = page.viewer;
  }

  get busy() {
    return this.dragged !== null;
  }

  get pane() {
    return this.dragged?.pane ?? null;
  }

  /**
   * @param {Pane} pane
   * @param {Voxel} voxel
   */
  press(pane, voxel) {
    if (!this.page.isReady || this.busy) return;
    if (this.viewer.scene.unscaled) say("This picture does not say how large its pixels are.");
    else this.dragged = { pane, from: voxel, to: voxel, opened: this.page.opened };
  }

  /** @param {Voxel} voxel */
  move(voxel) {
    if (!this.dragged) return;
    this.dragged.to = [...voxel];
    this.viewer.redraw();
  }

  /**
   * @param {Pane} pane
   * @param {number[]} arrow
   */
  nudge(pane, arrow) {
    pane.moveCursor(arrow);
    this.move(this.viewer.point);
  }

  release() {
    const line = this.dragged;
    if (!line) return;
    const isClick = this.lengthMm(line) === 0;
    this.lines = isClick ? [] : [...this.lines, line];
    say(isClick ? "" : `The line is ${this.words(line)} long.`);
    this.cancel();
  }

  cancel() {
    this.dragged = null;
    this.viewer.redraw();
  }

  /**
   * @param {Pane} pane
   * @param {KeyboardEvent} event
   */
  key(pane, event) {
    return dragByKeys(this, pane, event);
  }

  /** @param {Line} line */
  lengthMm({ from, to }) {
    const start = this.viewer.positionMm(from);
    return Math.hypot(...this.viewer.positionMm(to).map((mm, axis) => mm - start[axis]));
  }

  /** @param {Line} line */
  words(line) {
    return `${this.lengthMm(line).toFixed(1)}\u00a0mm`;
  }

  /**
   * @param {Pane} pane
   * @param {CanvasRenderingContext2D} context
   */
  draw(pane, context) {
    for (const line of [...this.lines, this.dragged]) {
      if (line?.opened !== this.page.opened || line.pane !== pane) continue;
      if (line.from[pane.through] === pane.slice) this.drawLine(line, context);
    }
  }

  /**
   * @param {Line} line
   * @param {CanvasRenderingContext2D} context
   */
  drawLine(line, context) {
    const from = line.pane.onScreen(line.from);
    const to = line.pane.onScreen(line.to);
    const path = new Path2D(`M ${from.x} ${from.y} L ${to.x} ${to.y}`);
    for (const { x, y } of [from, to]) path.rect(x - 1.5, y - 1.5, 3, 3);
    const runsLeft = to.x < from.x;
    const labelX = runsLeft ? to.x - 8 : to.x + 8;
    context.font = "bold 13px sans-serif";
    context.textAlign = runsLeft ? "right" : "left";
    context.textBaseline = "middle";
    context.lineJoin = "round";

    context.strokeStyle = "#000000b0";
    context.lineWidth = 3.5;
    context.stroke(path);
    context.strokeText(this.words(line), labelX, to.y);

    context.strokeStyle = COLOUR;
    context.fillStyle = COLOUR;
    context.lineWidth = 1.5;
    context.stroke(path);
    context.fillText(this.words(line), labelX, to.y);
  }
}
