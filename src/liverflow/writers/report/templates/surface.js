// The shaded surface, drawn without WebGL, which hospital desktops often lack.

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

// A mesh that lies `inside` the others is blended over them, and has `nearest` to itself.
function paintMesh(mesh, axes, scale, pixels, nearest) {
  const cover = mesh.inside ? 0.7 : 1;
  const { width, height } = pixels;
  const [rights, ups, depths] = turned(mesh.vertices, axes);
  const xs = rights.map((right) => width / 2 + scale * right);
  const ys = ups.map((up) => height / 2 - scale * up);
  const [nx, ny, nz] = turned(mesh.normals, axes);
  const lit = nx.map((x, i) => (x * LIGHT[0] + ny[i] * LIGHT[1] + nz[i] * LIGHT[2]) / Math.hypot(x, ny[i], nz[i]));
  const rgb = [1, 3, 5].map((start) => parseInt(mesh.colour.slice(start, start + 2), 16));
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
        if (Math.min(onA, onB, onC) < -1e-5 || depth <= nearest[index]) continue;
        nearest[index] = depth;
        const light = Math.max(onA * lit[a] + onB * lit[b] + onC * lit[c], 0);
        const gloss = 32 * light ** 24;
        const stripe = !mesh.removed ? 1 : (x + y) % 14 < 3 ? 1.15 : 0.62; // hatched, as in the planes
        for (let channel = 0, at = 4 * index; channel < 3; channel++, at++) {
          pixels.data[at] += cover * (rgb[channel] * stripe * (0.24 + 0.76 * light) + gloss - pixels.data[at]);
        }
        pixels.data[4 * index + 3] = 255;
      }
    }
  }
}

class Surface {
  constructor(viewer, element) {
    Object.assign(this, { viewer, element, canvas: element.querySelector("canvas"), meshes: [], turn: 0, tilt: 0 });
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.last = event;
    };
    this.canvas.onpointermove = (event) => {
      if (!this.canvas.hasPointerCapture(event.pointerId)) return;
      this.turnBy((event.clientX - this.last.clientX) / 80, (event.clientY - this.last.clientY) / 80);
      this.last = event;
    };
    this.canvas.onkeydown = (event) => {
      if (!ARROWS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.turnBy(...ARROWS[event.key].map((sign) => (sign * Math.PI) / 12));
    };
  }

  async show(packed) {
    const unpacked = async (mesh) => ({ ...mesh, vertices: await unpack(mesh.vertices, Int16Array), faces: await unpack(mesh.faces, Uint16Array) });
    this.packed = packed;
    const meshes = await Promise.all(packed.map(unpacked));
    if (this.packed !== packed) return; // a newer one came meanwhile
    let [acrossReach, upReach] = [0, 0];
    for (const mesh of meshes) {
      mesh.normals = vertexNormals(mesh);
      for (let i = 0; i < mesh.vertices.length; i += 3) {
        acrossReach = Math.max(acrossReach, Math.hypot(mesh.vertices[i], mesh.vertices[i + 1]));
        upReach = Math.max(upReach, Math.abs(mesh.vertices[i + 2]));
      }
    }
    this.meshes = meshes;
    this.scale = Math.min((0.46 * this.canvas.width) / acrossReach, (0.42 * this.canvas.height) / upReach);
    this.draw();
  }

  reset() {
    this.turn = this.tilt = 0;
    this.draw();
  }

  turnBy(turn, tilt) {
    this.turn += turn;
    this.tilt = clamp(this.tilt + tilt, -Math.PI / 2, Math.PI / 2);
    this.draw();
  }

  nameSide(side, direction) {
    const axis = direction.map(Math.abs).indexOf(Math.max(...direction.map(Math.abs)));
    this.element.querySelector(side).textContent = (direction[axis] > 0 ? "RAS" : "LPI")[axis];
  }

  draw() {
    const { width, height } = this.canvas;
    const axes = viewAxes(this.turn, this.tilt);
    const pixels = new ImageData(width, height);
    const ticked = this.meshes.filter((mesh) => this.viewer.isTicked(mesh.layer));
    const covered = (mesh) => ticked.some((other) => mesh.hiddenBy.includes(other.layer));
    const shown = ticked.filter((mesh) => !covered(mesh) && (!mesh.removed || this.viewer.isTicked("graft")));
    for (const inside of [false, true]) {
      const nearest = new Float32Array(width * height).fill(-Infinity);
      for (const mesh of shown) if (mesh.inside === inside) paintMesh(mesh, axes, this.scale, pixels, nearest);
    }
    this.canvas.getContext("2d").putImageData(pixels, 0, 0);
    this.nameSide(".left", axes[0].map((part) => -part));
    this.nameSide(".right", axes[0]);
    this.nameSide(".top", axes[1]);
  }
}
