// The three planes. Voxel axes run right, anterior and superior, the first one fastest.

const data = JSON.parse(document.getElementById("viewer-data").textContent);
const strides = [1, data.shape[0], data.shape[0] * data.shape[1]];
const SCALE_BAR_MM = 50;
const controls = Object.fromEntries(
  ["outline", "level", "width", "reset"].map((id) => [id, document.getElementById(id)]),
);
const point = [...data.focus];
let greys, labels;

async function unpack(base64, ArrayType) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new ArrayType(await new Response(stream).arrayBuffer());
}

async function decodeSheets() {
  const voxels = new Uint8Array(strides[2] * data.shape[2]);
  const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  let filled = 0;
  for (const sheet of data.sheets) {
    const image = new Image();
    await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: sheet }));
    Object.assign(context.canvas, { width: image.width, height: image.height });
    context.drawImage(image, 0, 0);
    const pixels = context.getImageData(0, 0, image.width, image.height).data;
    for (let index = 0; index < pixels.length; index += 4) voxels[filled++] = pixels[index];
  }
  return voxels;
}

// The sheets and both sliders hold square roots of the signal, which gives finer steps in the dark.
function windowTable() {
  const level = controls.level.value ** 2;
  const width = controls.width.value ** 2;
  return Uint8ClampedArray.from({ length: 256 }, (_, root) => 255 * (((root / 255) ** 2 - level) / width + 0.5));
}

// In radiological orientation both screen axes of every plane run against the voxel axes.
class Pane {
  constructor(id, across, down, through) {
    const element = document.getElementById(id);
    Object.assign(this, { element, across, down, through });
    [this.canvas, this.slider, this.readout] = ["canvas", "input", "output"].map((tag) => element.querySelector(tag));
    [this.columns, this.rows] = [data.shape[across], data.shape[down]];
    [this.widthMm, this.heightMm] = [this.columns * data.spacingMm[across], this.rows * data.spacingMm[down]];
    this.slice = Object.assign(document.createElement("canvas"), { width: this.columns, height: this.rows });
    this.slider.max = data.shape[through] - 1;
    this.wheelTravel = 0;
    this.slider.oninput = () => this.go(this.slider.valueAsNumber);
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.canvas.onclick = (event) => this.locate(event);
    element.onpointerenter = this.slider.onfocus = () => (activePane = this);
  }

  // Screen pixels for each canvas pixel; the canvas is centred in its box.
  get zoom() {
    return Math.min(this.canvas.clientWidth / this.canvas.width, this.canvas.clientHeight / this.canvas.height) || 1;
  }

  // Twice the pixels that the screen shows, or its own if that is more: smooth lines, also on paper.
  fit() {
    const shown = Math.min(this.canvas.clientWidth / this.widthMm, this.canvas.clientHeight / this.heightMm) || 1;
    this.pixelsPerMm = shown * Math.max(devicePixelRatio, 2);
    this.canvas.width = Math.ceil(this.widthMm * this.pixelsPerMm);
    this.canvas.height = Math.ceil(this.heightMm * this.pixelsPerMm);
  }

  go(index) {
    point[this.through] = Math.max(0, Math.min(data.shape[this.through] - 1, index));
    drawPanes();
  }

  wheel(event) {
    if (event.ctrlKey) return; // the browser's own zoom
    event.preventDefault();
    // A touchpad sends many small steps, a wheel one large step a notch.
    this.wheelTravel += event.deltaMode ? 100 * event.deltaY : event.deltaY;
    if (Math.abs(this.wheelTravel) < 30) return;
    this.go(point[this.through] - Math.sign(this.wheelTravel));
    this.wheelTravel = 0;
  }

  locate({ offsetX, offsetY }) {
    const { width, height, clientWidth, clientHeight } = this.canvas;
    const x = 0.5 - (offsetX - clientWidth / 2) / (width * this.zoom);
    const y = 0.5 - (offsetY - clientHeight / 2) / (height * this.zoom);
    if (Math.min(x, y) < 0 || Math.max(x, y) >= 1) return;
    point[this.across] = Math.floor(x * this.columns);
    point[this.down] = Math.floor(y * this.rows);
    drawPanes();
  }

  voxelAt(column, row) {
    return (
      point[this.through] * strides[this.through] +
      (this.columns - 1 - column) * strides[this.across] +
      (this.rows - 1 - row) * strides[this.down]
    );
  }

  draw(table) {
    const pixels = new ImageData(this.columns, this.rows);
    const words = new Uint32Array(pixels.data.buffer);
    for (let row = 0, index = 0; row < this.rows; row++) {
      for (let column = 0; column < this.columns; column++) {
        words[index++] = 0xff000000 | (0x010101 * table[greys[this.voxelAt(column, row)]]);
      }
    }
    this.slice.getContext("2d").putImageData(pixels, 0, 0);
    this.fit();
    const context = this.canvas.getContext("2d");
    context.imageSmoothingQuality = "high";
    context.drawImage(this.slice, 0, 0, this.canvas.width, this.canvas.height);
    context.lineWidth = 1.5 / this.zoom;
    context.lineCap = "round";
    if (controls.outline?.checked) {
      for (const [label, path] of this.outlines()) {
        context.strokeStyle = data.colours[label - 1];
        context.stroke(path);
      }
    }
    this.drawMarks(context);
    const number = data.firstNumbers[this.through] + point[this.through] * data.numberSteps[this.through];
    this.readout.value = `${number} / ${data.sliceCounts[this.through]}`;
    this.slider.value = point[this.through];
  }

  // Marching squares: each label's border runs midway between its voxels and their neighbours.
  outlines() {
    const paths = new Map();
    const [scaleX, scaleY] = [this.canvas.width / this.columns, this.canvas.height / this.rows];
    const at = (column, row) =>
      column < 0 || row < 0 || column >= this.columns || row >= this.rows ? 0 : labels[this.voxelAt(column, row)];
    const midpoints = [[0, -0.5], [0.5, 0], [0, 0.5], [-0.5, 0]];
    for (let row = 0; row <= this.rows; row++) {
      for (let column = 0; column <= this.columns; column++) {
        const [a, b, c, d] = [at(column - 1, row - 1), at(column, row - 1), at(column, row), at(column - 1, row)];
        if (a === b && b === c && c === d) continue;
        const corners = [a, b, c, d];
        for (const label of new Set(corners.filter(Boolean))) {
          if (!paths.has(label)) paths.set(label, new Path2D());
          const crossed = midpoints.filter((_, side) => (corners[side] === label) !== (corners[(side + 1) % 4] === label));
          crossed.forEach(([x, y], end) =>
            paths.get(label)[end % 2 ? "lineTo" : "moveTo"]((column + x) * scaleX, (row + y) * scaleY),
          );
        }
      }
    }
    return paths;
  }

  // Ticks at the edges for where the other two planes cut this one, and a scale bar.
  drawMarks(context) {
    const { width, height } = this.canvas;
    const unit = 1 / this.zoom;
    const x = width * (1 - (point[this.across] + 0.5) / this.columns);
    const y = height * (1 - (point[this.down] + 0.5) / this.rows);
    context.fillStyle = "#8fd0ff";
    for (const top of [0, height - 6 * unit]) context.fillRect(x - unit / 2, top, unit, 6 * unit);
    for (const left of [0, width - 6 * unit]) context.fillRect(left, y - unit / 2, 6 * unit, unit);
    const barPixels = SCALE_BAR_MM * this.pixelsPerMm;
    Object.assign(context, { fillStyle: "#dfe6ee", shadowColor: "#000", shadowBlur: 3 * unit });
    context.fillRect(width - 10 * unit - barPixels, height - 7 * unit, barPixels, 1.5 * unit);
    context.font = `${10 * unit}px sans-serif`;
    context.textAlign = "right";
    context.fillText(`${SCALE_BAR_MM / 10} cm`, width - 10 * unit, height - 11 * unit);
  }
}

const panes = [new Pane("axial", 0, 1, 2), new Pane("coronal", 0, 2, 1), new Pane("sagittal", 1, 2, 0)];
let activePane = panes[0];

function drawPanes() {
  if (!greys) return;
  const table = windowTable();
  for (const pane of panes) pane.draw(table);
}

function reset() {
  controls.level.value = Math.sqrt(data.white / 2);
  controls.width.value = Math.sqrt(data.white);
  point.splice(0, 3, ...data.focus);
  drawPanes();
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key.toLowerCase() === "o") controls.outline?.click();
  const step = { ArrowUp: 1, ArrowDown: -1, ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step || event.target.type === "range") return; // a slider takes its own keys
  event.preventDefault();
  activePane.go(point[activePane.through] + step);
}

async function start() {
  [greys, labels] = await Promise.all([decodeSheets(), unpack(data.labels, Uint8Array)]);
  for (const control of [controls.outline, controls.level, controls.width]) control?.addEventListener("input", drawPanes);
  for (const button of document.querySelectorAll("[data-slice]")) {
    button.onclick = () => {
      activePane = panes[0];
      activePane.go(Math.round((button.dataset.slice - data.firstNumbers[2]) / data.numberSteps[2]));
    };
  }
  controls.reset.onclick = reset;
  addEventListener("keydown", pressKey);
  addEventListener("resize", drawPanes);
  reset();
  const meshes = [];
  for (const { colour, vertices, faces } of data.surfaces) {
    meshes.push({ colour, vertices: await unpack(vertices, Int16Array), faces: await unpack(faces, Uint16Array) });
  }
  if (meshes.length) showSurface(document.getElementById("surface"), meshes);
  document.body.dataset.ready = "true";
}

start();
