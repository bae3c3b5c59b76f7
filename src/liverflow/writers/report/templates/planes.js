// One of the three planes. Voxel axes run right, anterior and superior, the first one fastest, and in
// radiological orientation both screen axes of every plane run against them.

const MARGIN_PIXELS = 17; // room for the letters that name the sides
const MOST_ZOOM = 16;
const CURSOR_COLOUR = "#8fd0ff";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// Marching squares: the border runs midway between a region's voxels and their neighbours.
// `plane` has an empty frame of one voxel, and `inside` says which of its values are the region's.
function trace(plane, columns, rows, inside) {
  const [line, area] = [new Path2D(), new Path2D()];
  const midpoints = [[0, -0.5], [0.5, 0], [0, 0.5], [-0.5, 0]];
  for (let row = 0; row <= rows; row++) {
    let [a, d, runStart] = [0, 0, 0];
    for (let column = 0, index = row * (columns + 2) + 1; column <= columns; column++, index++) {
      const b = inside[plane[index]];
      const c = inside[plane[index + columns + 2]];
      if (a !== b || b !== c || c !== d) {
        const corners = [a, b, c, d];
        const crossed = midpoints.filter((_, side) => corners[side] !== corners[(side + 1) % 4]);
        crossed.forEach(([x, y], end) => line[end % 2 ? "lineTo" : "moveTo"](column + x, row + y));
        if (c > d) runStart = column;
        if (c < d) area.rect(runStart, row, column - runStart, 1);
      }
      a = b;
      d = c;
    }
  }
  return { line, area };
}

function hatching(context) {
  const size = Math.round(8 * devicePixelRatio);
  const tile = Object.assign(document.createElement("canvas"), { width: size, height: size }).getContext("2d");
  tile.fillStyle = "#ffffff90";
  for (let step = 0; step < size; step++) tile.fillRect(step, size - 1 - step, devicePixelRatio, 1);
  return context.createPattern(tile.canvas, "repeat");
}

class Pane {
  constructor(viewer, id, across, down, through) {
    const element = document.getElementById(id);
    Object.assign(this, { viewer, element, across, down, through, wheelTravel: 0 });
    [this.canvas, this.slider, this.readout] = ["canvas", "input", "output"].map((tag) => element.querySelector(tag));
    this.greyCanvas = document.createElement("canvas");
    this.slider.oninput = () => {
      const { first, step } = viewer.scene.numbers[through];
      this.go((this.slider.valueAsNumber - first) / step);
    };
    element.querySelector("button").onclick = () => viewer.enlarge(this);
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.canvas.onpointerdown = (event) => this.press(event);
    this.canvas.onpointermove = (event) => this.move(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => this.release(event);
    this.canvas.onpointerleave = () => viewer.tool?.hover(null);
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    this.canvas.onkeydown = (event) => this.key(event);
    this.canvas.onfocus = this.canvas.onblur = () => viewer.redraw();
    new ResizeObserver(() => viewer.draw()).observe(this.canvas);
  }

  reset() {
    const { shape, spacingMm, numbers } = this.viewer.scene;
    [this.columns, this.rows] = [shape[this.across], shape[this.down]];
    this.pixelMm = [spacingMm[this.across], spacingMm[this.down]];
    Object.assign(this.greyCanvas, { width: this.columns, height: this.rows });
    const { first, step } = numbers[this.through];
    const last = first + step * (shape[this.through] - 1);
    Object.assign(this.slider, { min: Math.min(first, last), max: Math.max(first, last), step: Math.abs(step) });
    this.zoom = 1;
    this.centre = [this.columns / 2, this.rows / 2];
    this.greyKey = this.tracedKey = null;
  }

  get pixelsPerMm() {
    const room = [this.canvas.clientWidth, this.canvas.clientHeight].map((size) => Math.max(size - 2 * MARGIN_PIXELS, 1));
    return this.zoom * Math.min(room[0] / (this.columns * this.pixelMm[0]), room[1] / (this.rows * this.pixelMm[1]));
  }

  // From columns and rows to the page's pixels within the canvas.
  get placement() {
    return new DOMMatrix()
      .translate(this.canvas.clientWidth / 2, this.canvas.clientHeight / 2)
      .scale(...this.pixelMm.map((mm) => mm * this.pixelsPerMm))
      .translate(-this.centre[0], -this.centre[1]);
  }

  inPlane(voxel) {
    return [this.columns - 0.5 - voxel[this.across], this.rows - 0.5 - voxel[this.down]];
  }

  onScreen(voxel) {
    return this.placement.transformPoint(new DOMPoint(...this.inPlane(voxel)));
  }

  // With fractions; a voxel's centre is whole.
  voxelUnder({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const { x, y } = this.placement.inverse().transformPoint(new DOMPoint(clientX - left, clientY - top));
    const voxel = [...this.viewer.point];
    voxel[this.across] = this.columns - 0.5 - x;
    voxel[this.down] = this.rows - 0.5 - y;
    return voxel;
  }

  go(index) {
    if (this.viewer.tool?.busy) return; // a stroke stays on its slice
    this.viewer.goTo(this.viewer.point.with(this.through, index));
  }

  pan(columns, rows) {
    this.centre = [clamp(this.centre[0] + columns, 0, this.columns), clamp(this.centre[1] + rows, 0, this.rows)];
    this.viewer.redraw();
  }

  zoomAbout(voxel, factor) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const [column, row] = this.inPlane(voxel);
    const share = 1 - this.zoom / zoom;
    this.pan((column - this.centre[0]) * share, (row - this.centre[1]) * share);
    this.zoom = zoom;
    if (zoom === 1) this.centre = [this.columns / 2, this.rows / 2];
  }

  keepInSight(voxel) {
    const { x, y } = this.onScreen(voxel);
    if (x < 0 || y < 0 || x > this.canvas.clientWidth || y > this.canvas.clientHeight) this.centre = this.inPlane(voxel);
  }

  wheel(event) {
    if (!this.viewer.scene) return;
    event.preventDefault();
    const travel = event.deltaMode ? 100 * event.deltaY : event.deltaY;
    if (event.ctrlKey) return this.zoomAbout(this.voxelUnder(event), Math.exp(-clamp(travel, -25, 25) / 100));
    // A touchpad sends many small steps, a wheel one large step a notch.
    this.wheelTravel += travel;
    if (Math.abs(this.wheelTravel) < 30) return;
    this.go(this.viewer.point[this.through] - Math.sign(this.wheelTravel));
    this.wheelTravel = 0;
  }

  press(event) {
    const { viewer } = this;
    if (!viewer.scene || this.drag) return;
    this.canvas.setPointerCapture(event.pointerId);
    const kind = event.button === 2 ? "window" : event.button === 1 || event.shiftKey ? "pan" : viewer.tool ? "tool" : "cursor";
    this.drag = { kind, last: event };
    if (kind === "tool") viewer.tool.press(this, this.voxelUnder(event), event);
    else this.move(event);
  }

  move(event) {
    const { viewer, drag } = this;
    if (!viewer.scene) return;
    viewer.tool?.hover(this, this.voxelUnder(event));
    if (!drag) return;
    const [right, down] = [event.clientX - drag.last.clientX, event.clientY - drag.last.clientY];
    drag.last = event;
    if (drag.kind === "window") viewer.shiftWindow(down / 500, right / 500);
    if (drag.kind === "pan") this.pan(-right / this.placement.a, -down / this.placement.d);
    if (drag.kind === "cursor") viewer.goTo(this.voxelUnder(event));
    if (drag.kind === "tool") viewer.tool.move(this.voxelUnder(event));
  }

  release(event) {
    if (this.drag?.kind === "tool") this.viewer.tool?.[event.type === "pointerup" ? "release" : "cancel"]();
    this.drag = null;
  }

  // Only the plane that has the focus takes keys, so the page and its controls keep theirs.
  key(event) {
    const { viewer } = this;
    if (!viewer.scene || event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    const zoom = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 }[event.key];
    if (viewer.tool?.key(this, event)) {
      // the tool took it
    } else if (arrow && event.shiftKey) {
      this.moveCursor(arrow);
    } else if (arrow) {
      const number = arrow[0] * Math.sign(viewer.scene.numbers[this.through].step); // sideways, as the slider runs
      this.go(viewer.point[this.through] + number - arrow[1]);
    } else if (zoom) {
      this.zoomAbout(viewer.point, zoom);
    } else return;
    event.preventDefault();
  }

  // About six pixels of the screen a step, so zooming in makes it finer.
  moveCursor([right, down]) {
    const point = [...this.viewer.point];
    point[this.across] -= right * Math.max(Math.round(6 / this.placement.a), 1);
    point[this.down] -= down * Math.max(Math.round(6 / this.placement.d), 1);
    this.viewer.goTo(point);
  }

  // The current slice of `voxels`, row by row into `into`, whose rows have `frame` more places at each end.
  cut(voxels, into, frame, table) {
    const { strides, point } = this.viewer;
    const [columnStride, rowStride] = [strides[this.across], strides[this.down]];
    for (let row = 0; row < this.rows; row++) {
      let from = point[this.through] * strides[this.through] + (this.rows - 1 - row) * rowStride + (this.columns - 1) * columnStride;
      let to = (row + frame) * (this.columns + 2 * frame) + frame;
      for (let column = 0; column < this.columns; column++, from -= columnStride) {
        into[to++] = table ? table[voxels[from]] : voxels[from];
      }
    }
    return into;
  }

  greyPicture() {
    const { greys, point, windowTable } = this.viewer;
    if (this.greyKey?.index !== point[this.through] || this.greyKey.windowTable !== windowTable) {
      const pixels = new ImageData(this.columns, this.rows);
      this.cut(greys, new Uint32Array(pixels.data.buffer), 0, windowTable);
      this.greyCanvas.getContext("2d").putImageData(pixels, 0, 0);
      this.greyKey = { index: point[this.through], windowTable };
    }
    return this.greyCanvas;
  }

  tracedRegions() {
    const { layers, regions, point, layersVersion } = this.viewer;
    const key = `${point[this.through]} ${layersVersion}`;
    if (key !== this.tracedKey) {
      const planes = {};
      this.traced = regions.flatMap((region) => {
        planes[region.layer] ??= this.cut(layers[region.layer], new Uint8Array((this.columns + 2) * (this.rows + 2)), 1);
        if (!region.values.some((value) => planes[region.layer].includes(value))) return [];
        const inside = new Uint8Array(256);
        for (const value of region.values) inside[value] = 1;
        return [{ region, ...trace(planes[region.layer], this.columns, this.rows, inside) }];
      });
      this.tracedKey = key;
    }
    return this.traced;
  }

  draw() {
    const { viewer, canvas } = this;
    const density = viewer.printing ? 3 : devicePixelRatio;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.max(Math.round(size * density), 1));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    context.scale(density, density);
    const { a, d, e, f } = this.placement;
    context.drawImage(this.greyPicture(), e, f, a * this.columns, d * this.rows);
    this.drawRegions(context, density);
    this.drawMarks(context);
    viewer.tool?.draw(this, context);
    this.caption();
  }

  drawRegions(context, density) {
    const placed = (path) => {
      const copy = new Path2D();
      copy.addPath(path, this.placement);
      return copy;
    };
    const shown = this.tracedRegions().filter(({ region }) => this.viewer.shows(region.layer));
    context.lineCap = "round";
    for (const { region, line, area } of shown) {
      const style = this.viewer.linesOnly ? "line" : region.style;
      if (style === "removed") {
        context.fillStyle = "#00000055";
        context.fill(placed(area));
        const stripes = hatching(context);
        stripes.setTransform(new DOMMatrix().scale(1 / density));
        context.fillStyle = stripes;
        context.fill(placed(area));
      } else if (style === "filled") {
        context.fillStyle = `${region.colour}30`;
        context.fill(placed(area));
      }
      Object.assign(context, { strokeStyle: region.colour, lineWidth: 1.5 });
      context.stroke(placed(line));
    }
  }

  // Ticks at the edges for where the other two planes cut this one, the cursor, and a scale bar.
  drawMarks(context) {
    const { viewer } = this;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { x, y } = this.onScreen(viewer.point);
    context.fillStyle = CURSOR_COLOUR;
    for (const top of [MARGIN_PIXELS, height - MARGIN_PIXELS - 6]) context.fillRect(x - 0.5, top, 1, 6);
    for (const left of [MARGIN_PIXELS, width - MARGIN_PIXELS - 6]) context.fillRect(left, y - 0.5, 6, 1);
    if (viewer.cursorShown || this.canvas.matches(":focus-visible")) {
      for (const start of [-13, 4]) {
        context.fillRect(x + start, y - 0.75, 9, 1.5);
        context.fillRect(x - 0.75, y + start, 1.5, 9);
      }
    }
    if (viewer.scene.unscaled) return;
    const barMm = [50, 20, 10, 5].find((mm) => mm * this.pixelsPerMm < width / 3) ?? 2;
    Object.assign(context, { fillStyle: "#dfe6ee", font: "10px sans-serif", textAlign: "right" });
    context.fillRect(width - 8 - barMm * this.pixelsPerMm, height - 5, barMm * this.pixelsPerMm, 1.5);
    context.fillText(`${barMm / 10} cm`, width - 8, height - 8);
  }

  caption() {
    const { scene, point } = this.viewer;
    const { first, step, count, word } = scene.numbers[this.through];
    const number = first + point[this.through] * step;
    const mm = this.viewer.positionMm()[this.through];
    const [counted, placed] = this.readout.children;
    counted.textContent = `${word} ${number} of ${count}`;
    placed.textContent = ` · ${(mm < 0 ? "LPI" : "RAS")[this.through]} ${Math.abs(mm).toFixed(0)} mm`;
    this.slider.value = number;
  }
}
