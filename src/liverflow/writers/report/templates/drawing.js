// What the planes and the surface draw with: borders, hatching, labels, and the pinch that zooms them.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 };
const LABEL_HEIGHT = 15;
const MOST_NAMED_LESIONS = 8; // in one picture; more labels would hide the lesions
const LEAST_NAMED_AREA = 260; // of a segment, in the page's pixels
const MARGIN_PIXELS = 17; // room for the letters that name the sides
const REMOVED_LAYER = "graft"; // its switch also hides a cut that is made of segments

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const wheelTravel = (event) => (event.deltaMode ? 100 * event.deltaY : event.deltaY);
const wheelZoom = (event) => Math.exp(-clamp(wheelTravel(event), -25, 25) / 100);

// Marching squares: the border runs midway between a region's voxels and their neighbours.
// `plane` has an empty frame of one voxel, and `inside` says which of its values are the region's.
function trace(plane, columns, rows, inside) {
  const [line, area] = [new Path2D(), new Path2D()];
  const runs = [];
  const midpoints = [[0, -0.5], [0.5, 0], [0, 0.5], [-0.5, 0]];
  for (let row = 0; row <= rows; row++) {
    let [a, d, runStart] = [0, 0, 0];
    for (let column = 0, index = row * (columns + 2) + 1; column <= columns; column++, index++) {
      const b = inside[plane[index]];
      const c = inside[plane[index + columns + 2]];
      if (a !== b || b !== c || c !== d) {
        const corners = [a, b, c, d];
        const crossed = midpoints.filter((_, side) => corners[side] !== corners[(side + 1) % 4]);
        crossed.forEach(([x, y], end) => line[end % 2 ? "lineTo" : "moveTo"](column + x, row + y));
        if (c > d) runStart = column;
        if (c < d) runs.push({ x: (runStart + column) / 2, y: row + 0.5, length: column - runStart });
      }
      a = b;
      d = c;
    }
  }
  for (const { x, y, length } of runs) area.rect(x - length / 2, y - 0.5, length, 1);
  return { line, area, runs };
}

// The area of a traced region, and the middles of its rows, those near its centre first.
function extentOf(runs) {
  const total = (of) => runs.reduce((sum, run) => sum + run.length * of(run), 0);
  const count = total(() => 1);
  const [x, y] = [total((run) => run.x) / count, total((run) => run.y) / count];
  const cost = (run) => Math.hypot(run.x - x, run.y - y) - run.length / 8;
  return { count, middles: runs.toSorted((one, other) => cost(one) - cost(other)) };
}

function hatch(context, area, density, shade) {
  const size = Math.round(8 * density);
  const tile = Object.assign(document.createElement("canvas"), { width: size, height: size }).getContext("2d");
  tile.fillStyle = shade;
  tile.fillRect(0, 0, size, size);
  tile.fillStyle = "#ffffff90";
  for (let step = 0; step < size; step++) tile.fillRect(step, size - 1 - step, density, 1);
  const stripes = context.createPattern(tile.canvas, "repeat");
  stripes.setTransform(new DOMMatrix().scale(1 / density));
  context.fillStyle = stripes;
  context.fill(area);
}

function chequered(context, colour) {
  const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 }).getContext("2d");
  tile.fillStyle = colour;
  for (const corner of [0, 4]) tile.fillRect(corner, corner, 4, 4);
  return context.createPattern(tile.canvas, "repeat");
}

function withinSideLetters({ clientWidth, clientHeight }) {
  return new DOMRect(MARGIN_PIXELS, MARGIN_PIXELS, clientWidth - 2 * MARGIN_PIXELS, clientHeight - 2 * MARGIN_PIXELS);
}

// Writes each label at the first of its `places` where it is wholly in sight and covers no earlier one.
// Returns the boxes of those that found room.
function writeLabels(context, labels, sight) {
  Object.assign(context, { font: "bold 12px sans-serif", textAlign: "center", textBaseline: "middle" });
  const written = [];
  for (const { text, colour, places } of labels) {
    const width = context.measureText(text).width + 6;
    const boxes = places.map(([x, y]) => new DOMRect(x - width / 2, y - LABEL_HEIGHT / 2, width, LABEL_HEIGHT));
    const isInSight = (box) => box.left >= sight.left && box.top >= sight.top && box.right <= sight.right && box.bottom <= sight.bottom;
    const isFree = (box) => written.every((other) => box.right <= other.left || other.right <= box.left || box.bottom <= other.top || other.bottom <= box.top);
    const box = boxes.find((each) => isInSight(each) && isFree(each));
    if (!box) continue;
    context.fillStyle = "#000000b8";
    context.beginPath();
    context.roundRect(box.x, box.y, box.width, box.height, 3);
    context.fill();
    context.fillStyle = colour;
    context.fillText(text, box.x + width / 2, box.y + LABEL_HEIGHT / 2 + 1);
    written.push(Object.assign(box, { text }));
  }
  return written;
}

// The middles of the four sides of a box, far enough out for a short label to leave the box in view.
function placesAround(left, top, right, bottom) {
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  return [[x, top - 10], [right + 14, y], [left - 14, y], [x, bottom + 10]];
}

// Two fingers: `step` gets the point between them, how far it moved, and how much they spread.
// These are touch events, as only those can keep the page from scrolling once the second finger is down.
function onPinch(canvas, start, step) {
  let last = null;
  const measure = ({ targetTouches: [one, other] }) => ({
    clientX: (one.clientX + other.clientX) / 2,
    clientY: (one.clientY + other.clientY) / 2,
    gap: Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1,
  });
  const follow = (event) => {
    const now = event.targetTouches.length === 2 ? measure(event) : null;
    if (now && event.cancelable) event.preventDefault();
    if (now && last) step(now, [now.clientX - last.clientX, now.clientY - last.clientY], now.gap / last.gap);
    else if (now) start();
    last = now;
  };
  for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) canvas.addEventListener(type, follow, { passive: false });
}
