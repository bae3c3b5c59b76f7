// Triangles to pixels, without WebGL, which hospital desktops often lack.

const LIGHT = [-0.36, 0.48, 0.8]; // towards the screen's right, its top, and the reader

function vertexNormals({ vertices, faces }) {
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

// The screen's right, its top and the reader, as directions in the patient. Unturned, this is the front view.
function viewAxes(turn, tilt) {
  const [sinTurn, cosTurn, sinTilt, cosTilt] = [Math.sin(turn), Math.cos(turn), Math.sin(tilt), Math.cos(tilt)];
  return [
    [-cosTurn, sinTurn, 0],
    [-sinTurn * sinTilt, -cosTurn * sinTilt, cosTilt],
    [sinTurn * cosTilt, cosTurn * cosTilt, sinTilt],
  ];
}

function turned(vectors, axes) {
  return axes.map(([x, y, z]) => {
    const along = new Float32Array(vectors.length / 3);
    for (let i = 0; i < along.length; i++) along[i] = x * vectors[3 * i] + y * vectors[3 * i + 1] + z * vectors[3 * i + 2];
    return along;
  });
}

// For each pixel, the nearest of some meshes: which it is, how it is lit, and how squarely it faces the reader.
class Raster {
  constructor(width, height) {
    Object.assign(this, { width, height, owners: new Int16Array(width * height).fill(-1) });
    this.depths = new Float32Array(width * height).fill(-Infinity);
    [this.light, this.facing] = [0, 1].map(() => new Float32Array(width * height));
  }

  // The mesh is moved by `shift`, turned to `axes`, and drawn with its origin at the pixel `centre`.
  add(owner, mesh, shift, { axes, scale, centre }) {
    const { width, height } = this;
    const [rights, ups, depths] = turned(mesh.vertices.map((at, i) => at + shift[i % 3]), axes);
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

  // Lays the meshes over `pixels`. `looks` has a colour for each owner, and says which are hatched.
  // Like glass, a translucent surface is clearest where it faces the reader, and clearer still over a lesion.
  paint({ data }, looks, { translucent, stripePixels }) {
    const colours = looks.map(({ colour }) => [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16)));
    for (let index = 0; index < this.owners.length; index++) {
      const owner = this.owners[index];
      if (owner < 0) continue;
      const light = this.light[index];
      const isStripe = ((index % this.width) + Math.floor(index / this.width)) % stripePixels < stripePixels / 5;
      const shade = (0.24 + 0.76 * light) * (!looks[owner].hatched ? 1 : isStripe ? 1.2 : 0.6);
      const gloss = 32 * light ** 24;
      const cover = !translucent ? 1 : data[4 * index + 3] ? 0.14 : 0.9 - 0.45 * this.facing[index];
      for (let channel = 0, at = 4 * index; channel < 3; channel++, at++) {
        data[at] += cover * (colours[owner][channel] * shade + gloss - data[at]);
      }
      data[4 * index + 3] = 255;
    }
  }

  // For each owner that shows: its pixels' count and box, and the one of them that is nearest to their middle.
  patches() {
    const found = new Map();
    const eachPixel = (visit) => {
      for (let y = 0; y < this.height; y++) {
        for (let x = 0; x < this.width; x++) if (this.owners[y * this.width + x] >= 0) visit(this.owners[y * this.width + x], x, y);
      }
    };
    eachPixel((owner, x, y) => {
      if (!found.has(owner)) found.set(owner, { count: 0, sumX: 0, sumY: 0, left: x, right: x, top: y, gap: Infinity });
      const patch = found.get(owner);
      patch.count++;
      patch.sumX += x;
      patch.sumY += y;
      patch.left = Math.min(patch.left, x);
      patch.right = Math.max(patch.right, x);
      patch.bottom = y;
    });
    eachPixel((owner, x, y) => {
      const patch = found.get(owner);
      const gap = (x - patch.sumX / patch.count) ** 2 + (y - patch.sumY / patch.count) ** 2;
      if (gap < patch.gap) Object.assign(patch, { gap, x, y });
    });
    return found;
  }
}
