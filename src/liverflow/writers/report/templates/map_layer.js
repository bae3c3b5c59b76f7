// A map over the planes. It keeps its own voxels: each pixel of a plane shows the nearest one.

const RIM_ZONE = 1;

class MapLayer {
  static async from(packed, palette, viewer, readout) {
    const [levels, zones] = await Promise.all([unpack(packed.levels), unpack(packed.zones)]);
    const toMap = new DOMMatrix(packed.affine).inverse().multiply(viewer.toPatient);
    const colours = new Uint32Array(Uint8Array.from(palette).buffer);
    return Object.assign(new MapLayer(), packed, { levels, zones, toMap, colours, readout, drawn: new Map() });
  }

  // Of the map's voxel at a voxel of the scan; -1 outside the map.
  indexAt([i, j, k]) {
    const { toMap: m, shape } = this;
    const x = Math.round(m.m11 * i + m.m21 * j + m.m31 * k + m.m41);
    const y = Math.round(m.m12 * i + m.m22 * j + m.m32 * k + m.m42);
    const z = Math.round(m.m13 * i + m.m23 * j + m.m33 * k + m.m43);
    const isInside = x >= 0 && y >= 0 && z >= 0 && x < shape[0] && y < shape[1] && z < shape[2];
    return isInside ? x + shape[0] * (y + shape[1] * z) : -1;
  }

  cut({ viewer, columns, rows, across, down }) {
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
    const picture = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
    picture.getContext("2d").putImageData(pixels, 0, 0);
    return { picture, rim: trace(zones, columns, rows, Uint8Array.from([0, 1, 2], (zone) => zone === RIM_ZONE)).area };
  }

  draw(pane, context, density) {
    const slice = pane.viewer.point[pane.through];
    if (this.drawn.get(pane)?.slice !== slice) this.drawn.set(pane, { slice, ...this.cut(pane) });
    const { picture, rim } = this.drawn.get(pane);
    const { a, d, e, f } = pane.placement;
    context.imageSmoothingEnabled = false;
    context.drawImage(picture, e, f, a * pane.columns, d * pane.rows);
    context.imageSmoothingEnabled = true;
    if (pane.viewer.controls.outline.checked) hatch(context, pane.placed(rim), density, "#00000099");
    this.readout.value = `At the cursor: ${this.wordsFor(this.levels[this.indexAt(pane.viewer.point)])}`;
  }

  wordsFor(level) {
    if (!level) return "no value";
    const [[low, high], top] = [this.window, this.colours.length - 1];
    const value = Number((low + ((level - 1) / (top - 1)) * (high - low)).toPrecision(2));
    return level === 1 ? `${value} or less` : level === top ? `${value} or more` : `about ${value}`;
  }
}
