// The shaded surface, and turning and zooming it. Lengths are in tenths of a millimetre.

/** @import { Camera, ClientPoint, Label, Look, Mesh, PackedMesh } from "liverflow/writers/report/scripts/types.js" */
/** @import { Viewer } from "liverflow/writers/report/scripts/viewer.js" */
import { contextOf, one } from "liverflow/writers/report/scripts/dom.js";
import {
  ARROWS,
  isBrowserShortcut,
  onPinch,
  wheelZoom,
  ZOOM_KEYS,
} from "liverflow/writers/report/scripts/gestures.js";
import {
  LEAST_NAMED_AREA,
  MARGIN_PIXELS,
  MOST_NAMED_LESIONS,
  placesAround,
  withinSideLetters,
  writeLabels,
} from "liverflow/writers/report/scripts/labels.js";
import { clamp } from "liverflow/writers/report/scripts/numbers.js";
import { Raster, vertexNormals, viewAxes } from "liverflow/writers/report/scripts/shading.js";
import { innerLooks, outerLooks, SET_OFF } from "liverflow/writers/report/scripts/surface_looks.js";
import { unpack } from "liverflow/writers/report/scripts/unpacking.js";

const MOST_ZOOM = 8;
const MOST_PIXELS = 900_000;
const PIXELS_A_RADIAN = 80;
const MIDDLE_BUTTON_HELD = 4;

export class Surface {
  /** @type {PackedMesh[]} the latest that were given */
  packed = [];
  /** @type {Mesh[]} */
  meshes = [];
  reach = { sideways: 0, upwards: 0 }; // from any side
  turn = 0;
  tilt = 0;
  zoom = 1;
  offset = [0, 0]; // in widths and heights of the canvas
  hasChosenSeeThrough = false;
  /** @type {PointerEvent | null} */
  lastOfDrag = null;
  /** @type {{ text: string }[]} those that found room */
  labels = [];

  /**
   * @param {Viewer} viewer
   * @param {HTMLElement} element
   */
  constructor(viewer, element) {
    this.viewer = viewer;
    this.element = element;
    this.canvas = one("canvas", HTMLCanvasElement, element);
    this.seeThrough = one("input", HTMLInputElement, element);
    this.listen();
  }

  listen() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.lastOfDrag = event.isPrimary ? event : null;
    };
    canvas.onpointermove = (event) => this.drag(event);
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    const endDrag = () => {
      this.lastOfDrag = null;
    };
    onPinch(canvas, endDrag, (middle, moved, spread) => this.moveAndZoom(middle, moved, spread));
    canvas.onkeydown = (event) => this.key(event);
    this.seeThrough.oninput = () => {
      this.hasChosenSeeThrough = true;
      this.draw();
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /** @param {PackedMesh[]} packed */
  async show(packed) {
    this.packed = packed;
    const meshes = await Promise.all(packed.map(unpackMesh));
    if (this.packed !== packed) return; // newer ones came meanwhile
    this.meshes = meshes;
    this.reach = reachOf(meshes);
    this.draw();
  }

  reset() {
    this.turn = 0;
    this.tilt = 0;
    this.zoom = 1;
    this.offset = [0, 0];
    this.hasChosenSeeThrough = false;
    this.draw();
  }

  /** @param {PointerEvent} event */
  drag(event) {
    const last = this.lastOfDrag;
    if (!last || !event.isPrimary || !this.canvas.hasPointerCapture(event.pointerId)) return;
    const right = event.clientX - last.clientX;
    const down = event.clientY - last.clientY;
    this.lastOfDrag = event;
    if (event.shiftKey || event.buttons === MIDDLE_BUTTON_HELD) this.moveAndZoom(event, [right, down], 1);
    else this.turnBy(right / PIXELS_A_RADIAN, down / PIXELS_A_RADIAN);
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    event.preventDefault();
    this.moveAndZoom(event, [0, 0], wheelZoom(event));
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const arrow = ARROWS[event.key];
    const zoom = ZOOM_KEYS[event.key];
    if ((!arrow && !zoom) || isBrowserShortcut(event)) return;
    event.preventDefault();
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const middle = { clientX: left + width / 2, clientY: top + height / 2 };
    const [right, down] = arrow ?? [0, 0];
    if (zoom) this.moveAndZoom(middle, [0, 0], zoom);
    else if (event.shiftKey) this.moveAndZoom(middle, [20 * right, 20 * down], 1);
    else this.turnBy((right * Math.PI) / 12, (down * Math.PI) / 12);
  }

  /**
   * @param {number} turn
   * @param {number} tilt
   */
  turnBy(turn, tilt) {
    this.turn += turn;
    this.tilt = clamp(this.tilt + tilt, -Math.PI / 2, Math.PI / 2);
    this.draw();
  }

  /**
   * @param {ClientPoint} point that stays in its place while zooming
   * @param {number[]} pixels by which the surface moves
   * @param {number} factor
   */
  moveAndZoom({ clientX, clientY }, [right, down], factor) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const pointer = [(clientX - left) / width - 0.5, (clientY - top) / height - 0.5];
    const moved = [this.offset[0] + right / width, this.offset[1] + down / height];
    const most = (zoom - 1) / 2;
    this.offset = moved.map((at, axis) => {
      const fromPointer = ((at - pointer[axis]) * zoom) / this.zoom;
      return clamp(pointer[axis] + fromPointer, -most, most);
    });
    this.zoom = zoom;
    this.draw();
  }

  /**
   * @param {string} side a selector
   * @param {number[]} direction in the patient
   */
  nameSide(side, direction) {
    const lengths = direction.map(Math.abs);
    const axis = lengths.indexOf(Math.max(...lengths));
    one(side, HTMLElement, this.element).textContent = (direction[axis] > 0 ? "RAS" : "LPI")[axis];
  }

  /**
   * Sizes the canvas, and says how the patient lies on it.
   * @returns {Camera}
   */
  camera() {
    const { canvas, reach, offset } = this;
    const wanted = this.viewer.printing ? 3 : Math.max(devicePixelRatio, 1.5);
    const density = Math.min(wanted, Math.sqrt(MOST_PIXELS / (canvas.clientWidth * canvas.clientHeight)));
    canvas.width = Math.round(canvas.clientWidth * density);
    canvas.height = Math.round(canvas.clientHeight * density);
    const sight = withinSideLetters(canvas);
    const fit = Math.min(
      sight.width / (2 * reach.sideways + SET_OFF),
      (sight.height + MARGIN_PIXELS) / (2 * reach.upwards + SET_OFF),
    );
    const x = canvas.width * (0.5 + offset[0]);
    const y = canvas.height * (0.5 + offset[1]) + (density * MARGIN_PIXELS) / 4;
    const axes = viewAxes(this.turn, this.tilt);
    return { axes, scale: fit * density * this.zoom, centre: [x, y], density };
  }

  draw() {
    const { canvas, viewer, meshes } = this;
    if (!viewer.hasScan || !canvas.clientWidth || !canvas.clientHeight) return;
    if (!this.hasChosenSeeThrough) this.seeThrough.checked = meshes.some(({ kind }) => kind === "inside");
    const translucent = this.seeThrough.checked;
    const camera = this.camera();
    const pixels = new ImageData(canvas.width, canvas.height);
    const inner = translucent ? paint(pixels, innerLooks(viewer, meshes), camera, false) : [];
    const outer = paint(pixels, outerLooks(viewer, meshes, translucent), camera, translucent);
    const context = contextOf(canvas);
    context.putImageData(pixels, 0, 0);
    context.scale(camera.density, camera.density);
    this.labels = writeLabels(context, [...inner, ...outer]);
    const [right, up] = camera.axes;
    const left = right.map((part) => -part);
    this.nameSide(".left", left);
    this.nameSide(".right", right);
    this.nameSide(".top", up);
  }
}

/**
 * @param {PackedMesh} packed
 * @returns {Promise<Mesh>}
 */
async function unpackMesh(packed) {
  const vertices = new Int16Array(await unpack(packed.vertices));
  const faces = new Uint16Array(await unpack(packed.faces));
  return { ...packed, vertices, faces, normals: vertexNormals(vertices, faces) };
}

/** @param {Mesh[]} meshes */
function reachOf(meshes) {
  const reach = { sideways: 0, upwards: 0 };
  for (const { vertices } of meshes) {
    for (let at = 0; at < vertices.length; at += 3) {
      reach.sideways = Math.max(reach.sideways, Math.hypot(vertices[at], vertices[at + 1]));
      reach.upwards = Math.max(reach.upwards, Math.abs(vertices[at + 2]));
    }
  }
  return reach;
}

/**
 * Lays the meshes over `pixels`, and returns their labels.
 * @param {ImageData} pixels
 * @param {Look[]} looks
 * @param {Camera} camera
 * @param {boolean} translucent
 */
function paint(pixels, looks, camera, translucent) {
  if (!looks.length) return [];
  const raster = new Raster(pixels.width, pixels.height);
  for (const [owner, { mesh, shift }] of looks.entries()) raster.add(owner, mesh, shift, camera);
  raster.paint(pixels, looks, { translucent, stripePixels: Math.round(9 * camera.density) });
  return looks.some(({ text }) => text) ? labelsOn(raster, looks, camera.density) : [];
}

/**
 * A segment is named on its visible face, and a lesion beside it. The largest come first.
 * @param {Raster} raster
 * @param {Look[]} looks
 * @param {number} density
 * @returns {Label[]}
 */
function labelsOn(raster, looks, density) {
  const faces = raster.visibleFaces().sort((one, other) => other.count - one.count);
  return faces.flatMap((face, rank) => {
    const { mesh, text, colour } = looks[face.owner];
    if (!text) return [];
    if (mesh.kind === "inside") {
      const [left, top, right, bottom] = [face.left, face.top, face.right, face.bottom].map(
        (at) => at / density,
      );
      return rank < MOST_NAMED_LESIONS
        ? [{ text, colour, places: placesAround(left, top, right, bottom) }]
        : [];
    }
    if (face.count < LEAST_NAMED_AREA * density ** 2) return [];
    const x = face.x / density;
    const y = face.y / density;
    const beside = placesAround(x - 8, y - 8, x + 8, y + 8).filter(
      (place) => raster.ownerAt(place[0] * density, place[1] * density) === face.owner,
    );
    return [{ text, colour: "#ffffff", places: [[x, y], ...beside] }];
  });
}
