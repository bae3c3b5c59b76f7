// The shaded surface. A mesh is an "organ", a "part" of those that divide the liver, or lies "inside" it.
// Lengths are in tenths of a millimetre.

const SET_OFF = 130; // how far the remnant and the removed part each move away from the cut
const MOST_SURFACE_ZOOM = 8;
const MOST_SURFACE_PIXELS = 900_000;
const CUT_COLOURS = { stays: "#5fc47d", goes: "#c08850" }; // while the segments' own are switched off

function middleOf(meshes) {
  const sums = [0, 0, 0];
  for (const { vertices } of meshes) vertices.forEach((at, i) => (sums[i % 3] += at));
  const count = meshes.reduce((sum, { vertices }) => sum + vertices.length / 3, 0);
  return sums.map((sum) => sum / count);
}

class Surface {
  constructor(viewer, element) {
    const [canvas, seeThrough] = ["canvas", "input"].map((tag) => element.querySelector(tag));
    Object.assign(this, { viewer, element, canvas, seeThrough, meshes: [], turn: 0, tilt: 0, zoom: 1, offset: [0, 0] });
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.last = event.isPrimary ? event : null;
    };
    canvas.onpointermove = (event) => {
      if (!this.last || !event.isPrimary || !canvas.hasPointerCapture(event.pointerId)) return;
      const moved = [event.clientX - this.last.clientX, event.clientY - this.last.clientY];
      this.last = event;
      if (event.shiftKey || event.buttons === 4) this.moveAndZoom(event, moved, 1);
      else this.turnBy(moved[0] / 80, moved[1] / 80);
    };
    const wheel = (event) => {
      event.preventDefault();
      this.moveAndZoom(event, [0, 0], wheelZoom(event));
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
    onPinch(canvas, () => (this.last = null), (...step) => this.moveAndZoom(...step));
    canvas.onkeydown = (event) => this.key(event);
    seeThrough.oninput = () => {
      this.isChosenByReader = true;
      this.draw();
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  async show(packed) {
    const unpacked = async (mesh) => ({ ...mesh, vertices: await unpack(mesh.vertices, Int16Array), faces: await unpack(mesh.faces, Uint16Array) });
    this.packed = packed;
    const meshes = await Promise.all(packed.map(unpacked));
    if (this.packed !== packed) return; // a newer one came meanwhile
    this.reach = [0, 0]; // sideways and upwards, from any side
    for (const mesh of meshes) {
      mesh.normals = vertexNormals(mesh);
      for (let i = 0; i < mesh.vertices.length; i += 3) {
        this.reach[0] = Math.max(this.reach[0], Math.hypot(mesh.vertices[i], mesh.vertices[i + 1]));
        this.reach[1] = Math.max(this.reach[1], Math.abs(mesh.vertices[i + 2]));
      }
    }
    this.meshes = meshes;
    this.draw();
  }

  reset() {
    Object.assign(this, { turn: 0, tilt: 0, zoom: 1, offset: [0, 0], isChosenByReader: false });
    this.draw();
  }

  key(event) {
    const [arrow, zoom] = [ARROWS[event.key], ZOOM_KEYS[event.key]];
    if ((!arrow && !zoom) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const middle = { clientX: left + width / 2, clientY: top + height / 2 };
    if (zoom) this.moveAndZoom(middle, [0, 0], zoom);
    else if (event.shiftKey) this.moveAndZoom(middle, arrow.map((sign) => 20 * sign), 1);
    else this.turnBy(...arrow.map((sign) => (sign * Math.PI) / 12));
  }

  turnBy(turn, tilt) {
    this.turn += turn;
    this.tilt = clamp(this.tilt + tilt, -Math.PI / 2, Math.PI / 2);
    this.draw();
  }

  // The place under the pointer stays there. `offset` is in widths and heights of the canvas.
  moveAndZoom({ clientX, clientY }, [right, down], factor) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const zoom = clamp(this.zoom * factor, 1, MOST_SURFACE_ZOOM);
    const pointer = [(clientX - left) / width - 0.5, (clientY - top) / height - 0.5];
    const moved = [this.offset[0] + right / width, this.offset[1] + down / height];
    const most = (zoom - 1) / 2;
    this.offset = moved.map((at, axis) => clamp(pointer[axis] + ((at - pointer[axis]) * zoom) / this.zoom, -most, most));
    this.zoom = zoom;
    this.draw();
  }

  nameSide(side, direction) {
    const axis = direction.map(Math.abs).indexOf(Math.max(...direction.map(Math.abs)));
    this.element.querySelector(side).textContent = (direction[axis] > 0 ? "RAS" : "LPI")[axis];
  }

  // The organs and the liver's parts, each with its colour, its label and its place.
  // Where lesions show through, the removed part stays in place, so that their distance from the cut is true.
  outerLooks() {
    const { viewer } = this;
    const cut = viewer.regions?.find(({ style }) => style === "removed");
    const goes = (mesh) => Boolean(cut) && (cut.layer === REMOVED_LAYER ? mesh.removed : cut.layer === mesh.layer && cut.values.includes(mesh.value));
    const parts = this.meshes.filter((mesh) => mesh.kind === "part" && (cut || viewer.isTicked(mesh.layer)));
    const organs = this.meshes.filter(({ kind, layer }) => kind === "organ" && viewer.isTicked(layer) && !(layer === "liver" && parts.length));
    const [stay, go] = [parts.filter((mesh) => !goes(mesh)), parts.filter(goes)];
    let away = [0, 0, 0];
    if (stay.length && go.length && !this.seeThrough.checked && viewer.isTicked(REMOVED_LAYER)) {
      const from = middleOf(stay);
      const direction = middleOf(go).map((at, axis) => at - from[axis]);
      away = direction.map((part) => (SET_OFF * part) / (Math.hypot(...direction) || 1));
    }
    const partLook = (mesh) => {
      const isOwn = mesh.layer !== REMOVED_LAYER && viewer.isTicked(mesh.layer);
      const colour = isOwn ? mesh.colour : CUT_COLOURS[goes(mesh) ? "goes" : "stays"];
      return { mesh, colour, text: isOwn && mesh.label, hatched: goes(mesh), shift: away.map((part) => (goes(mesh) ? part : -part)) };
    };
    const shownParts = viewer.isTicked(REMOVED_LAYER) ? parts : stay;
    return [...organs.map((mesh) => ({ mesh, colour: mesh.colour, shift: [0, 0, 0] })), ...shownParts.map(partLook)];
  }

  // Sizes the canvas, and says how the patient lies on it.
  camera() {
    const { clientWidth, clientHeight } = this.canvas;
    const density = Math.min(this.viewer.printing ? 3 : Math.max(devicePixelRatio, 1.5), Math.sqrt(MOST_SURFACE_PIXELS / (clientWidth * clientHeight)));
    const [width, height] = [clientWidth, clientHeight].map((size) => Math.round(size * density));
    Object.assign(this.canvas, { width, height });
    const sight = withinSideLetters(this.canvas);
    const fit = Math.min(sight.width / (2 * this.reach[0] + SET_OFF), (sight.height + MARGIN_PIXELS) / (2 * this.reach[1] + SET_OFF));
    const centre = [width * (0.5 + this.offset[0]), height * (0.5 + this.offset[1]) + (density * MARGIN_PIXELS) / 4];
    return { axes: viewAxes(this.turn, this.tilt), scale: fit * density * this.zoom, centre, density };
  }

  draw() {
    const { canvas, viewer } = this;
    if (!this.reach || !canvas.clientWidth || !canvas.clientHeight) return;
    const inside = this.meshes.filter(({ kind }) => kind === "inside");
    if (!this.isChosenByReader) this.seeThrough.checked = inside.length > 0;
    const translucent = this.seeThrough.checked;
    const camera = this.camera();
    const seenInside = inside.filter(({ layer }) => translucent && viewer.isTicked(layer));
    const [innerLooks, outerLooks] = [seenInside.map((mesh) => ({ mesh, colour: mesh.colour, text: mesh.label, shift: [0, 0, 0] })), this.outerLooks()];
    const pixels = new ImageData(canvas.width, canvas.height);
    const labels = [innerLooks, outerLooks].flatMap((looks) => {
      if (!looks.length) return [];
      const raster = new Raster(canvas.width, canvas.height);
      looks.forEach(({ mesh, shift }, owner) => raster.add(owner, mesh, shift, camera));
      raster.paint(pixels, looks, { translucent: translucent && looks === outerLooks, stripePixels: Math.round(9 * camera.density) });
      return looks.some(({ text }) => text) ? labelsOn(raster, looks, camera.density) : [];
    });
    const context = canvas.getContext("2d");
    context.putImageData(pixels, 0, 0);
    context.scale(camera.density, camera.density);
    this.labels = writeLabels(context, labels, withinSideLetters(canvas));
    this.nameSide(".left", camera.axes[0].map((part) => -part));
    this.nameSide(".right", camera.axes[0]);
    this.nameSide(".top", camera.axes[1]);
  }
}

// A segment is named on its visible face, and a lesion beside it. The largest come first.
function labelsOn(raster, looks, density) {
  const patches = [...raster.patches()].sort(([, one], [, other]) => other.count - one.count);
  return patches.flatMap(([owner, patch], rank) => {
    const { mesh, text, colour } = looks[owner];
    const [x, y, ...box] = [patch.x, patch.y, patch.left, patch.top, patch.right, patch.bottom].map((at) => at / density);
    if (mesh.kind === "inside") return text && rank < MOST_NAMED_LESIONS ? [{ text, colour, places: placesAround(...box) }] : [];
    if (!text || patch.count < LEAST_NAMED_AREA * density ** 2) return [];
    const isOwn = (place) => raster.owners[Math.round(place[1] * density) * raster.width + Math.round(place[0] * density)] === owner;
    return [{ text, colour: "#ffffff", places: [[x, y], ...placesAround(x - 8, y - 8, x + 8, y + 8).filter(isOwn)] }];
  });
}
