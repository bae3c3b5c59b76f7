// One of the three planes. Voxel axes run right, anterior and superior, the first one fastest, and in
// radiological orientation both screen axes of every plane run against them.

const MOST_ZOOM = 16;
const CURSOR_COLOUR = "#8fd0ff";

class Pane {
  constructor(viewer, id, across, down, through) {
    const element = document.getElementById(id);
    Object.assign(this, { viewer, element, across, down, through, wheelTravel: 0 });
    [this.canvas, this.slider, this.readout] = ["canvas", "input", "output"].map((tag) => element.querySelector(tag));
    this.greyCanvas = document.createElement("canvas");
    this.slider.oninput = () => this.go(this.alongSlider(this.slider.valueAsNumber - 1));
    element.querySelector("button").onclick = () => viewer.enlarge(this);
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.canvas.onpointerdown = (event) => this.press(event);
    this.canvas.onpointermove = (event) => this.move(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => this.release(event);
    this.canvas.onpointerleave = () => viewer.tool?.hover(null);
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    this.canvas.onkeydown = (event) => this.key(event);
    this.canvas.onfocus = this.canvas.onblur = () => viewer.redraw();
    onPinch(this.canvas, () => this.release({ type: "pinch" }), (...step) => viewer.scene && this.pinch(...step));
    new ResizeObserver(() => viewer.draw()).observe(this.canvas);
  }

  reset() {
    const { shape, spacingMm } = this.viewer.scene;
    [this.columns, this.rows] = [shape[this.across], shape[this.down]];
    this.pixelMm = [spacingMm[this.across], spacingMm[this.down]];
    Object.assign(this.greyCanvas, { width: this.columns, height: this.rows });
    Object.assign(this.slider, { min: 1, max: shape[this.through] });
    this.zoom = 1;
    this.centre = [this.columns / 2, this.rows / 2];
    this.greyKey = this.tracedKey = null;
  }

  // The slider runs as the slices' numbers do. This turns an index into a place on it, and back.
  alongSlider(index) {
    const { names, rising } = this.viewer.scene.slices[this.through];
    return rising ? index : names.length - 1 - index;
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

  placed(path) {
    const copy = new Path2D();
    copy.addPath(path, this.placement);
    return copy;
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

  pinch(middle, [right, down], spread) {
    this.pan(-right / this.placement.a, -down / this.placement.d);
    this.zoomAbout(this.voxelUnder(middle), spread);
  }

  keepInSight(voxel) {
    const { x, y } = this.onScreen(voxel);
    if (x < 0 || y < 0 || x > this.canvas.clientWidth || y > this.canvas.clientHeight) this.centre = this.inPlane(voxel);
  }

  wheel(event) {
    if (!this.viewer.scene) return;
    event.preventDefault();
    if (event.ctrlKey) return this.zoomAbout(this.voxelUnder(event), wheelZoom(event));
    // A touchpad sends many small steps, a wheel one large step a notch.
    this.wheelTravel += wheelTravel(event);
    if (Math.abs(this.wheelTravel) < 30) return;
    this.go(this.viewer.point[this.through] - Math.sign(this.wheelTravel));
    this.wheelTravel = 0;
  }

  press(event) {
    const { viewer } = this;
    if (!viewer.scene || this.drag || !event.isPrimary) return;
    this.canvas.setPointerCapture(event.pointerId);
    const kind = event.button === 2 ? "window" : event.button === 1 || event.shiftKey ? "pan" : viewer.tool ? "tool" : "cursor";
    this.drag = { kind, last: event };
    if (kind === "tool") viewer.tool.press(this, this.voxelUnder(event), event);
    else if (event.pointerType !== "touch") this.move(event); // a finger may be the first of a pinch
  }

  move(event) {
    const { viewer, drag } = this;
    if (!viewer.scene || !event.isPrimary) return;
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
    if (this.drag?.kind === "cursor" && event.type === "pointerup") this.viewer.goTo(this.voxelUnder(event));
    if (this.drag?.kind === "tool") this.viewer.tool?.[event.type === "pointerup" ? "release" : "cancel"]();
    this.drag = null;
  }

  // Only the plane that has the focus takes keys, so the page and its controls keep theirs.
  key(event) {
    const { viewer } = this;
    if (!viewer.scene || event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    const zoom = ZOOM_KEYS[event.key];
    if (viewer.tool?.key(this, event)) {
      // the tool took it
    } else if (arrow && event.shiftKey) {
      this.moveCursor(arrow);
    } else if (arrow) {
      const sideways = viewer.scene.slices[this.through].rising ? arrow[0] : -arrow[0]; // as the slider runs
      this.go(viewer.point[this.through] + sideways - arrow[1]);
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
    viewer.map?.draw(this, context, density);
    this.drawRegions(context, density);
    const lesions = this.markLesions(context);
    this.labels = writeLabels(context, [...lesions, ...this.segmentLabels(lesions)], withinSideLetters(this.canvas));
    this.drawMarks(context);
    viewer.tool?.draw(this, context);
    this.caption();
  }

  drawRegions(context, density) {
    const { viewer } = this;
    context.lineCap = "round";
    for (const { region, line, area } of this.tracedRegions()) {
      if (!viewer.shows(region.style === "removed" ? REMOVED_LAYER : region.layer)) continue;
      const style = viewer.linesOnly || viewer.map ? "line" : region.style;
      if (style === "removed") hatch(context, this.placed(area), density, "#00000040");
      context.fillStyle = `${region.colour}30`;
      if (style === "filled") context.fill(this.placed(area));
      const isLesion = ["lesion", "candidate"].includes(region.style);
      if (isLesion) Object.assign(context, { strokeStyle: "#00000070", lineWidth: 3.5 }).stroke(this.placed(line)); // sets it off from any ground
      // The border comes in pieces of a voxel each, so a dashed one is made by a chequered ink.
      context.strokeStyle = region.style === "candidate" ? chequered(context, region.colour) : region.colour;
      if (viewer.map && region.style === "filled") context.strokeStyle = "#ffffff"; // its own colour would be lost
      context.lineWidth = isLesion ? 2 : 1.5;
      context.stroke(this.placed(line));
    }
  }

  // Draws each lesion's longest diameter on the slice where that was measured, and returns their labels.
  markLesions(context) {
    const { viewer, through } = this;
    const at = viewer.point[through];
    const here = viewer.scene.lesions.filter(({ layer, first, last }) => viewer.shows(layer) && first[through] <= at && at <= last[through]);
    for (const { colour, diameter } of here) {
      if (!diameter.length || !diameter.every((end) => Math.round(end[through]) === at)) continue;
      Object.assign(context, { strokeStyle: colour, lineWidth: 1 }).beginPath();
      for (const { x, y } of diameter.map((end) => this.onScreen(end))) context.lineTo(x, y);
      context.stroke();
    }
    return here.slice(0, MOST_NAMED_LESIONS).map(({ text, colour, first, last }) => {
      const [topLeft, bottomRight] = [this.onScreen(last), this.onScreen(first)];
      return { text, colour, topLeft, bottomRight, places: placesAround(topLeft.x, topLeft.y, bottomRight.x, bottomRight.y) };
    });
  }

  // Only on the large plane, and not while a tool is in use, where they would hide what it works on.
  segmentLabels(lesions) {
    const { viewer, placement } = this;
    if (viewer.tool || this !== viewer.main) return [];
    const isClear = (run) => {
      const { x, y } = placement.transformPoint(run);
      const [across, down] = [LABEL_HEIGHT, LABEL_HEIGHT / 2];
      return lesions.every(({ topLeft, bottomRight }) => x < topLeft.x - across || x > bottomRight.x + across || y < topLeft.y - down || y > bottomRight.y + down);
    };
    return this.tracedRegions().flatMap(({ region, runs }) => {
      const clear = region.label && viewer.shows(region.layer) ? runs.filter(isClear) : [];
      if (!clear.length) return [];
      const { count, middles } = extentOf(clear);
      const places = middles.map((middle) => placement.transformPoint(middle)).map(({ x, y }) => [x, y]);
      return count * placement.a * placement.d < 2 * LEAST_NAMED_AREA ? [] : [{ text: region.label, colour: "#ffffff", places }];
    });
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
    Object.assign(context, { fillStyle: "#dfe6ee", font: "10px sans-serif", textAlign: "right", textBaseline: "alphabetic" });
    context.fillRect(width - 8 - barMm * this.pixelsPerMm, height - 5, barMm * this.pixelsPerMm, 1.5);
    context.fillText(`${barMm / 10} cm`, width - 8, height - 8);
  }

  caption() {
    const { scene, point } = this.viewer;
    const { names, total } = scene.slices[this.through];
    const name = names[point[this.through]];
    const mm = this.viewer.positionMm()[this.through];
    const [counted, placed] = this.readout.children;
    counted.textContent = total ? `${name} of ${total}` : name;
    placed.textContent = ` · ${(mm < 0 ? "LPI" : "RAS")[this.through]} ${Math.abs(mm).toFixed(0)} mm`;
    Object.assign(this.slider, { value: this.alongSlider(point[this.through]) + 1, ariaValueText: name });
  }
}
