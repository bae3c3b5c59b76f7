// Distances in a plane. They change no mask, and last until another tool or scan is chosen.

const RULER_COLOUR = "#7df9ff";

class Ruler {
  constructor(page) {
    Object.assign(this, { page, viewer: page.viewer, lines: [], busy: false });
  }

  press(pane, voxel) {
    if (!this.page.isReady || this.busy) return;
    if (this.viewer.scene.unscaled) return this.page.say("This picture does not say how large its pixels are.");
    this.lines.push({ pane, from: voxel, to: voxel, opened: this.page.opened });
    Object.assign(this, { pane, busy: true });
  }

  move(voxel) {
    if (!this.busy) return;
    this.lines.at(-1).to = [...voxel];
    this.viewer.redraw();
  }

  release() {
    if (!this.busy) return;
    this.busy = false;
    const line = this.lines.at(-1);
    const isClick = this.lengthMm(line) === 0;
    if (isClick) this.lines = [];
    this.page.say(isClick ? "" : `The line is ${this.words(line)} long.`);
    this.viewer.redraw();
  }

  cancel() {
    this.busy = false;
    this.lines.pop();
    this.viewer.redraw();
  }

  hover() {}

  key(pane, event) {
    return dragByKeys(this, pane, event);
  }

  lengthMm({ from, to }) {
    const [a, b] = [from, to].map((voxel) => this.viewer.toPatient.transformPoint(new DOMPoint(...voxel)));
    return Math.hypot(a.x - b.x, a.y - b.y, a.z - b.z);
  }

  words(line) {
    return `${this.lengthMm(line).toFixed(1)}\u00a0mm`;
  }

  draw(pane, context) {
    const isHere = (line) => line.opened === this.page.opened && line.pane === pane && line.from[pane.through] === this.viewer.point[pane.through];
    for (const line of this.lines.filter(isHere)) {
      const [from, to] = [line.from, line.to].map((voxel) => pane.onScreen(voxel));
      const path = new Path2D(`M ${from.x} ${from.y} L ${to.x} ${to.y}`);
      for (const { x, y } of [from, to]) path.rect(x - 1.5, y - 1.5, 3, 3);
      const label = [this.words(line), to.x + (to.x < from.x ? -8 : 8), to.y];
      Object.assign(context, { font: "bold 13px sans-serif", textAlign: to.x < from.x ? "right" : "left", textBaseline: "middle", lineJoin: "round" });
      Object.assign(context, { strokeStyle: "#000000b0", lineWidth: 3.5 }).stroke(path);
      context.strokeText(...label);
      Object.assign(context, { strokeStyle: RULER_COLOUR, fillStyle: RULER_COLOUR, lineWidth: 1.5 }).stroke(path);
      context.fillText(...label);
    }
  }
}
