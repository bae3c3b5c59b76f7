// What a press, a drag and the keys do in a plane while a tool is chosen. The server works out each edit.

const PIXELS_A_SHOWER = 9;
const TOOLS = {
  look: { hint: "Choose a tool to correct the mask, or give your verdict." },
  ruler: { hint: "Drag to measure a distance. A click clears the lines." },
  pour: { kind: "water", adds: true, hint: "Click in the middle of what is missing. Drag right for more water, left for less. Drag inside the mask to widen all of it." },
  drain: { kind: "water", adds: false, hint: "Click in the middle of what does not belong. Drag right for more, left for less. Drag outside the mask to tighten all of it." },
  brush: { kind: "brush", hint: "Drag to paint." },
  lasso: { kind: "lasso", hint: "Drag around an area." },
  boundary: { kind: "boundary", hint: "Drag a boundary between segments onto its vein, or click the vein beside it." },
  mark: { kind: "mark", adds: true, target: "lesion", hint: "Click in the middle of a lesion to outline it. Drag right to widen it, left to narrow it; that works on a marked one too." },
  split: { kind: "split", adds: false, target: "lesion", hint: "Drag a line across a lesion to cut it in two, through all its slices. A click takes its separate pieces apart." },
  join: { kind: "join", adds: true, target: "lesion", hint: "Drag from one lesion to another, or select one in the list and click the other." },
};

function numberIn(id) {
  const { valueAsNumber, min, max } = byId(id);
  return clamp(valueAsNumber || 0, Number(min), Number(max));
}

// Enter stands for the mouse button, and the arrows for the drag between two of them.
function dragByKeys(tool, pane, event) {
  const { viewer } = tool;
  const arrow = ARROWS[event.key];
  if (event.key === "Enter" || event.key === " ") {
    if (event.repeat) return true;
    if (tool.busy) tool.release();
    else tool.press(pane, [...viewer.point]);
  } else if (!tool.busy || !arrow || pane !== tool.pane) {
    return false;
  } else if (tool.isPoured) {
    tool.pourMore(tool.stroke.more + arrow[0] - arrow[1]);
  } else {
    pane.moveCursor(arrow);
    tool.move(viewer.point);
  }
  return true;
}

class Tool {
  constructor(name, page) {
    Object.assign(this, TOOLS[name], { page, viewer: page.viewer, stroke: null });
    this.isLine = this.kind === "split" || this.kind === "join";
    this.isDrawn = this.kind === "brush" || this.kind === "lasso" || this.isLine;
    this.isPoured = this.kind === "water" || this.kind === "mark";
  }

  get busy() {
    return this.stroke !== null;
  }

  press(pane, voxel) {
    if (!this.page.isReady || this.busy) return;
    this.stroke = {
      tool: this.kind,
      target: this.target ?? byId("target").value,
      lesion: this.page.lesions.selected,
      adds: this.adds ?? !byId("erase").checked,
      points: [this.bounded(voxel)],
      axis: pane.through,
      radiusMm: numberIn("radius"),
      slices: numberIn("slices"),
      more: 0,
    };
    Object.assign(this, { pane, moreRange: [-99, 99] });
    if (!this.isDrawn) this.viewer.goTo(voxel); // so that all three planes show the water
    this.changed();
  }

  // A little beyond the scan, so that a lasso can go around its edge.
  bounded(voxel) {
    return voxel.map((at, axis) => Number(clamp(at, -1.5, this.viewer.scene.shape[axis] + 0.5).toFixed(2)));
  }

  move(voxel) {
    if (!this.busy) return;
    const { points } = this.stroke;
    if (this.isPoured) {
      const [from, to] = [points[0], voxel].map((point) => this.pane.onScreen(point));
      return this.pourMore(Math.trunc((to.x - from.x - (to.y - from.y)) / PIXELS_A_SHOWER));
    }
    if (this.kind === "boundary" || this.isLine) points[1] = this.bounded(voxel);
    else if (points.length < MOST_POINTS) points.push(this.bounded(voxel));
    this.changed();
  }

  pourMore(more) {
    if (clamp(more, ...this.moreRange) === this.stroke.more) return;
    this.stroke.more = clamp(more, ...this.moreRange);
    this.changed();
  }

  changed() {
    if (!this.isDrawn) this.page.preview(this);
    this.viewer.redraw();
  }

  release() {
    if (!this.busy) return;
    const stroke = (this.sent = this.stroke); // drawn until the answer comes
    this.stroke = null;
    this.page.commit(stroke).then(() => {
      if (this.sent === stroke) this.sent = null;
      this.viewer.redraw();
    });
  }

  cancel() {
    this.stroke = null;
    this.page.dropPreview();
    this.viewer.redraw();
  }

  hover(pane, voxel) {
    this.over = pane && { pane, voxel };
    if (this.kind === "brush") this.viewer.redraw();
  }

  key(pane, event) {
    return dragByKeys(this, pane, event);
  }

  draw(pane, context) {
    const stroke = this.stroke ?? this.sent;
    const colour = (stroke?.adds ?? !byId("erase").checked) ? "#4fd18b" : "#ff7b72";
    Object.assign(context, { strokeStyle: colour, fillStyle: `${colour}40`, lineWidth: 1, lineCap: "round", lineJoin: "round" });
    if (this.kind === "brush") {
      const voxel = this.over ? this.over.pane === pane && this.over.voxel : pane.canvas.matches(":focus") && this.viewer.point;
      if (voxel) {
        const { x, y } = pane.onScreen(voxel);
        context.beginPath();
        context.arc(x, y, numberIn("radius") * pane.pixelsPerMm, 0, 2 * Math.PI);
        context.stroke();
      }
    }
    if (!this.isDrawn || !stroke || pane !== this.pane) return;
    context.beginPath();
    for (const { x, y } of [stroke.points[0], ...stroke.points].map((point) => pane.onScreen(point))) context.lineTo(x, y);
    if (this.kind === "lasso") context.fill();
    else if (!this.isLine) Object.assign(context, { strokeStyle: `${colour}70`, lineWidth: 2 * stroke.radiusMm * pane.pixelsPerMm });
    context.stroke();
  }
}
