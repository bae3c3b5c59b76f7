// Three planes, the surface and their controls: what the report and the review page share.

async function unpack(base64, ArrayType = Uint8Array) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new ArrayType(await new Response(stream).arrayBuffer());
}

// A patch is a box of one layer. It holds 0 for a voxel that stays, and otherwise the new label plus 1.
function unpackPatches(patches) {
  return Promise.all(patches.map(async (patch) => ({ ...patch, values: await unpack(patch.values) })));
}

async function decodeSheets(sheets, shape) {
  const voxels = new Uint8Array(shape[0] * shape[1] * shape[2]);
  const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  let filled = 0;
  for (const sheet of sheets) {
    const image = new Image();
    await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: sheet }));
    Object.assign(context.canvas, { width: image.width, height: image.height });
    context.drawImage(image, 0, 0);
    const pixels = context.getImageData(0, 0, image.width, image.height).data;
    for (let index = 0; index < pixels.length; index += 4) voxels[filled++] = pixels[index];
  }
  return voxels;
}

function isInDialog(event) {
  return Boolean(event.target.closest?.("dialog[open]"));
}

// A list or a number keeps the focus after it is used, and must not take the next shortcut.
function isTyping(event) {
  const { target, key } = event;
  if (isInDialog(event) || target.matches("textarea, [type=text], [type=search]")) return true;
  return target.matches("[type=number]") && !/^[a-z/]$/i.test(key);
}

class Viewer {
  constructor() {
    this.element = document.querySelector(".viewer");
    this.controls = Object.fromEntries(["outline", "level", "width", "reset"].map((id) => [id, document.getElementById(id)]));
    this.panes = [new Pane(this, "sagittal", 1, 2, 0), new Pane(this, "coronal", 0, 2, 1), new Pane(this, "axial", 0, 1, 2)];
    this.surface = new Surface(this, document.getElementById("surface"));
    this.layersVersion = 0;
    this.linesOnly = false;
    this.map = null; // a layer between the scan and the outlines
    this.tool = null; // what a press on a plane does, if not moving the cursor
    this.controls.level.oninput = this.controls.width.oninput = () => this.shiftWindow(0, 0);
    this.controls.reset.onclick = () => this.scene && this.reset();
    addEventListener("input", ({ target }) => {
      if (target !== this.controls.outline && !target.dataset.layer) return;
      this.redraw();
      this.surface.draw();
    });
    addEventListener("click", ({ target }) => {
      const position = target.closest?.("[data-position]")?.dataset.position;
      if (position && this.scene) this.visit(JSON.parse(position));
    });
    addEventListener("keydown", (event) => {
      if (event.key.toLowerCase() !== "o" || event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return;
      event.preventDefault();
      this.controls.outline.click();
    });
    matchMedia("print").onchange = ({ matches }) => {
      this.printing = matches;
      this.draw();
      this.surface.draw();
    };
  }

  // `patches` are unpacked. With `keepView`, the slices, zoom and window stay as they are.
  show(scene, greys, patches, { keepView = false } = {}) {
    Object.assign(this, { scene, greys, layers: {}, strides: [1, scene.shape[0], scene.shape[0] * scene.shape[1]] });
    this.toPatient = new DOMMatrix(scene.affine);
    this.apply(patches);
    this.setRegions(scene.regions);
    if (!keepView) this.reset();
  }

  // Another image on the same grid. `white` is its own first window.
  swapGreys(greys, white) {
    this.greys = greys;
    this.resetWindow(white);
  }

  layer(name) {
    return (this.layers[name] ??= new Uint8Array(this.greys.length));
  }

  setRegions(regions) {
    this.regions = regions;
    for (const region of regions) this.layer(region.layer);
    this.layersVersion++;
    this.redraw();
  }

  // Returns the patches that take these back.
  apply(patches) {
    const back = patches.map(({ layer, start, shape, values }) => {
      const [labels, former] = [this.layer(layer), new Uint8Array(values.length)];
      for (let z = 0, from = 0; z < shape[2]; z++) {
        for (let y = 0; y < shape[1]; y++) {
          let to = start[0] + (start[1] + y) * this.strides[1] + (start[2] + z) * this.strides[2];
          for (let x = 0; x < shape[0]; x++, from++, to++) {
            if (!values[from]) continue;
            former[from] = labels[to] + 1;
            labels[to] = values[from] - 1;
          }
        }
      }
      return { layer, start, shape, values: former };
    });
    this.layersVersion++;
    this.redraw();
    return back.reverse();
  }

  shows(layer) {
    return this.controls.outline.checked && this.isTicked(layer);
  }

  isTicked(layer) {
    return document.querySelector(`[data-layer="${CSS.escape(layer)}"]`)?.checked ?? true;
  }

  reset() {
    for (const box of [this.controls.outline, ...document.querySelectorAll("[data-layer]")]) box.checked = true;
    this.point = [...this.scene.focus];
    this.cursorShown = false;
    for (const pane of this.panes) pane.reset();
    this.enlarge(this.panes[this.scene.mainAxis]);
    this.surface.reset();
    this.resetWindow(this.scene.white);
    this.draw();
  }

  resetWindow(white) {
    this.controls.level.value = Math.sqrt(white / 2);
    this.controls.width.value = Math.sqrt(white);
    this.shiftWindow(0, 0);
  }

  enlarge(main) {
    const places = ["upper", "lower"];
    for (const pane of this.panes.toReversed()) pane.element.style.gridArea = pane === main ? "main" : places.shift();
    this.main = main;
  }

  // The voxels and both sliders hold square roots of the signal, which gives finer steps in the dark.
  shiftWindow(levelBy, widthBy) {
    const level = (this.controls.level.valueAsNumber += levelBy) ** 2;
    const width = Math.max(this.controls.width.valueAsNumber += widthBy, 0.1) ** 2;
    const grey = (root) => Math.round(255 * clamp(((root / 255) ** 2 - level) / width + 0.5, 0, 1));
    this.windowTable = Uint32Array.from({ length: 256 }, (_, root) => 0xff000000 | (0x010101 * grey(root)));
    this.redraw();
  }

  goTo(voxel) {
    const point = voxel.map((index, axis) => clamp(Math.round(index), 0, this.scene.shape[axis] - 1));
    const moved = (axis) => point[axis] !== this.point[axis];
    for (const pane of this.panes) if (moved(pane.across) || moved(pane.down)) pane.keepInSight(point);
    this.point = point;
    this.redraw();
  }

  positionMm() {
    const { x, y, z } = this.toPatient.transformPoint(new DOMPoint(...this.point));
    return [x, y, z];
  }

  voxelAt(positionMm) {
    const { x, y, z } = this.toPatient.inverse().transformPoint(new DOMPoint(...positionMm));
    return [x, y, z];
  }

  visit(positionMm) {
    this.goTo(this.voxelAt(positionMm));
    this.cursorShown = true;
    this.draw();
    this.main.canvas.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => this.draw());
  }

  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    if (this.scene && this.point) for (const pane of this.panes) pane.draw();
  }
}
