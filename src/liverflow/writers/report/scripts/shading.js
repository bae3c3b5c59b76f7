// Triangles to pixels, without WebGL, which hospital desktops often lack.

/** @import { Camera, Look, Mesh } from "liverflow/writers/report/scripts/types.js" */

/** @typedef {Record<"left" | "right" | "top" | "bottom", number>} Box */
/** @typedef {Box & Record<"owner" | "count" | "sumX" | "sumY" | "x" | "y" | "gap", number>} Face */

const LIGHT = [-0.36, 0.48, 0.8]; // towards the screen's right, its top, and the reader

/**
 * @param {Int16Array} vertices
 * @param {Uint16Array} faces
 */
export function vertexNormals(vertices, faces) {
  const normals = new Float32Array(vertices.length);
  for (let face = 0; face < faces.length; face += 3) {
    const [a, b, c] = [3 * faces[face], 3 * faces[face + 1], 3 * faces[face + 2]];
    for (let axis = 0; axis < 3; axis++) {
      const [u, v] = [(axis + 1) % 3, (axis + 2) % 3];
      const area =
        (vertices[b + u] - vertices[a + u]) * (vertices[c + v] - vertices[a + v]) -
        (vertices[b + v] - vertices[a + v]) * (vertices[c + u] - vertices[a + u]);
      normals[a + axis] += area;
      normals[b + axis] += area;
      normals[c + axis] += area;
    }
  }
  for (let at = 0; at < normals.length; at += 3) {
    const length = Math.hypot(normals[at], normals[at + 1], normals[at + 2]) || 1;
    for (let axis = 0; axis < 3; axis++) normals[at + axis] /= length;
  }
  return normals;
}

/**
 * The screen's right, its top and the reader, as directions in the patient. Unturned, it is the front view.
 * @param {number} turn
 * @param {number} tilt
 */
export function viewAxes(turn, tilt) {
  const [sinTurn, cosTurn] = [Math.sin(turn), Math.cos(turn)];
  const [sinTilt, cosTilt] = [Math.sin(tilt), Math.cos(tilt)];
  return [
    [-cosTurn, sinTurn, 0],
    [-sinTurn * sinTilt, -cosTurn * sinTilt, cosTilt],
    [sinTurn * cosTilt, cosTurn * cosTilt, sinTilt],
  ];
}

/**
 * @param {Int16Array | Float32Array} vectors
 * @param {number[][]} axes
 */
function turned(vectors, axes) {
  return axes.map(([x, y, z]) => {
    const along = new Float32Array(vectors.length / 3);
    for (let i = 0; i < along.length; i++) {
      along[i] = x * vectors[3 * i] + y * vectors[3 * i + 1] + z * vectors[3 * i + 2];
    }
    return along;
  });
}

/** For each pixel, the nearest mesh: which it is, how it is lit, and how squarely it faces the reader. */
export class Raster {
  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    this.width = width;
    this.height = height;
    this.owners = new Int16Array(width * height).fill(-1);
    this.depths = new Float32Array(width * height).fill(-Infinity);
    this.light = new Float32Array(width * height);
    this.facing = new Float32Array(width * height);
  }

  /**
   * The mesh is moved by `shift`, turned to `axes`, and drawn with its origin at the pixel `centre`.
   * @param {number} owner
   * @param {Mesh} mesh
   * @param {number[]} shift
   * @param {Camera} camera
   */
  add(owner, mesh, shift, { axes, scale, centre }) {
    const { width, height } = this;
    const shifted = mesh.vertices.map((at, i) => at + shift[i % 3]);
    const [rights, ups, depths] = turned(shifted, axes);
    const xs = rights.map((right) => centre[0] + scale * right);
    const ys = ups.map((up) => centre[1] - scale * up);
    const [nx, ny, nz] = turned(mesh.normals, axes);
    const lit = nx.map((x, i) => x * LIGHT[0] + ny[i] * LIGHT[1] + nz[i] * LIGHT[2]);
    for (let face = 0; face < mesh.faces.length; face += 3) {
      const [a, b, c] = [mesh.faces[face], mesh.faces[face + 1], mesh.faces[face + 2]];
      const area = (xs[b] - xs[a]) * (ys[c] - ys[a]) - (ys[b] - ys[a]) * (xs[c] - xs[a]);
      if (area >= 0) continue; // faces away
      const right = Math.min(Math.max(xs[a], xs[b], xs[c]), width - 1);
      const bottom = Math.min(Math.max(ys[a], ys[b], ys[c]), height - 1);
      for (let y = Math.max(Math.ceil(Math.min(ys[a], ys[b], ys[c])), 0); y <= bottom; y++) {
        for (let x = Math.max(Math.ceil(Math.min(xs[a], xs[b], xs[c])), 0); x <= right; x++) {
          const onA = ((xs[b] - x) * (ys[c] - y) - (ys[b] - y) * (xs[c] - x)) / area;
          const onB = ((xs[c] - x) * (ys[a] - y) - (ys[c] - y) * (xs[a] - x)) / area;
          const onC = 1 - onA - onB;
          const depth = onA * depths[a] + onB * depths[b] + onC * depths[c];
          const index = y * width + x;
          if (Math.min(onA, onB, onC) < -1e-5 || depth <= this.depths[index]) continue;
          this.depths[index] = depth;
          this.owners[index] = owner;
          this.light[index] = Math.max(onA * lit[a] + onB * lit[b] + onC * lit[c], 0);
          this.facing[index] = onA * nz[a] + onB * nz[b] + onC * nz[c];
        }
      }
    }
  }

  /**
   * Like glass, a translucent surface is clearest where it faces the reader, and clearer still over a lesion.
   * @param {ImageData} pixels
   * @param {Look[]} looks for each owner
   * @param {{ translucent: boolean, stripePixels: number }} options
   */
  paint({ data }, looks, { translucent, stripePixels }) {
    const colours = looks.map(({ colour }) => channelsOf(colour));
    for (let index = 0; index < this.owners.length; index++) {
      const owner = this.owners[index];
      if (owner < 0) continue;
      const light = this.light[index];
      let shade = 0.24 + 0.76 * light;
      if (looks[owner].hatched) {
        const diagonal = (index % this.width) + Math.floor(index / this.width);
        shade *= diagonal % stripePixels < stripePixels / 5 ? 1.2 : 0.6;
      }
      const gloss = 32 * light ** 24;
      const isOverLesion = data[4 * index + 3] > 0;
      const glassCover = isOverLesion ? 0.14 : 0.9 - 0.45 * this.facing[index];
      const cover = translucent ? glassCover : 1;
      for (let channel = 0, at = 4 * index; channel < 3; channel++, at++) {
        data[at] += cover * (colours[owner][channel] * shade + gloss - data[at]);
      }
      data[4 * index + 3] = 255;
    }
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  ownerAt(x, y) {
    return this.owners[Math.round(y) * this.width + Math.round(x)];
  }

  /** @param {(owner: number, x: number, y: number) => void} visit */
  forEachCovered(visit) {
    for (let y = 0, index = 0; y < this.height; y++) {
      for (let x = 0; x < this.width; x++, index++) {
        if (this.owners[index] >= 0) visit(this.owners[index], x, y);
      }
    }
  }

  /** For each owner that shows: its pixels' count and box, and the pixel that is nearest to their middle. */
  visibleFaces() {
    /** @type {Record<number, Face>} */
    const faces = {};
    this.forEachCovered((owner, x, y) => {
      faces[owner] ??= {
        owner,
        count: 0,
        sumX: 0,
        sumY: 0,
        left: x,
        right: x,
        top: y,
        bottom: y,
        x,
        y,
        gap: Infinity,
      };
      const face = faces[owner];
      face.count++;
      face.sumX += x;
      face.sumY += y;
      face.left = Math.min(face.left, x);
      face.right = Math.max(face.right, x);
      face.bottom = y;
    });
    this.forEachCovered((owner, x, y) => {
      const face = faces[owner];
      const gap = (x - face.sumX / face.count) ** 2 + (y - face.sumY / face.count) ** 2;
      if (gap < face.gap) Object.assign(face, { gap, x, y });
    });
    return Object.values(faces);
  }
}

/** @param {string} colour as #rrggbb */
function channelsOf(colour) {
  return [1, 3, 5].map((start) => Number.parseInt(colour.slice(start, start + 2), 16));
}
