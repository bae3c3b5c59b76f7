// A map over the planes. It keeps its own voxels: each pixel of a plane shows the nearest one.

/** @import { Pane } from "liverflow/writers/report/scripts/pane.js" */
/** @import { PackedMap, Voxel } from "liverflow/writers/report/scripts/types.js" */
import { hatch, trace } from "liverflow/writers/report/scripts/borders.js";
import { contextOf, element } from "liverflow/writers/report/scripts/dom.js";
import { unpack } from "liverflow/writers/report/scripts/unpacking.js";

const RIM_ZONE = 1;

export class MapLayer {
  /** @type {Map<Pane, { slice: number, picture: HTMLCanvasElement, rim: Path2D }>} */
  drawn = new Map();
  levels = new Uint8Array();
  zones = new Uint8Array();

  /**
   * @param {PackedMap} packed
   * @param {number[]} palette red, green, blue and opacity for each level
   * @param {DOMMatrix} scanToPatient
   * @param {HTMLOutputElement} readout
   */
  constructor(packed, palette, scanToPatient, readout) {
    this.packed = packed;
    this.toMap = new DOMMatrix(packed.affine).inverse().multiply(scanToPatient);
    this.colours = new Uint32Array(Uint8Array.from(palette).buffer);
    this.readout = readout;
  }

  async unpack() {
    this.levels = new Uint8Array(await unpack(this.packed.levels));
    this.zones = new Uint8Array(await unpack(this.packed.zones));
  }

  /**
   * Of the map's voxel at a voxel of the scan; -1 outside the map.
   * @param {Voxel} voxel
   */
  indexAt([i, j, k]) {
    const m = this.toMap;
    const { shape } = this.packed;
    const x = Math.round(m.m11 * i + m.m21 * j + m.m31 * k + m.m41);
    const y = Math.round(m.m12 * i + m.m22 * j + m.m32 * k + m.m42);
    const z = Math.round(m.m13 * i + m.m23 * j + m.m33 * k + m.m43);
    const isInside = x >= 0 && y >= 0 && z >= 0 && x < shape[0] && y < shape[1] && z < shape[2];
    return isInside ? x + shape[0] * (y + shape[1] * z) : -1;
  }

  /** @param {Pane} pane */
  sliceIn({ viewer, columns, rows, across, down, slice }) {
    const pixels = new ImageData(columns, rows);
    const colours = new Uint32Array(pixels.data.buffer);
    const zones = new Uint8Array((columns + 2) * (rows + 2));
    const voxel = [...viewer.point];
    for (let row = 0; row < rows; row++) {
      voxel[down] = rows - 1 - row;
      for (let column = 0; column < columns; column++) {
        voxel[across] = columns - 1 - column;
        const index = this.indexAt(voxel);
        if (index < 0) continue;
        colours[row * columns + column] = this.colours[this.levels[index]];
        zones[(row + 1) * (columns + 2) + column + 1] = this.zones[index];
      }
    }
    const picture = element("canvas", { width: columns, height: rows });
    contextOf(picture).putImageData(pixels, 0, 0);
    return { slice, picture, rim: trace(zones, columns, rows, [RIM_ZONE]).area };
  }

  /**
   * @param {Pane} pane
   * @param {CanvasRenderingContext2D} context
   * @param {number} density
   */
  draw(pane, context, density) {
    const known = this.drawn.get(pane);
    const drawn = known?.slice === pane.slice ? known : this.sliceIn(pane);
    this.drawn.set(pane, drawn);
    context.imageSmoothingEnabled = false;
    pane.painter.drawPicture(drawn.picture);
    context.imageSmoothingEnabled = true;
    if (pane.viewer.controls.outline.checked) hatch(context, pane.placed(drawn.rim), density, "#00000099");
    this.readout.value = `At the cursor: ${this.wordsFor(this.levels[this.indexAt(pane.viewer.point)])}`;
  }

  /** @param {number | undefined} level */
  wordsFor(level) {
    if (!level) return "no value";
    const [low, high] = this.packed.window;
    const top = this.colours.length - 1;
    const value = Number((low + ((level - 1) / (top - 1)) * (high - low)).toPrecision(2));
    if (level === 1) return `${value} or less`;
    return level === top ? `${value} or more` : `about ${value}`;
  }
}
