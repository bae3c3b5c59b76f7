// The names that are written on the planes and on the surface. Sizes are in the page's pixels.

/** @import { Label } from "liverflow/writers/report/scripts/types.js" */

export const LABEL_HEIGHT = 15;
export const MOST_NAMED_LESIONS = 8; // in one picture; more labels would hide the lesions
export const LEAST_NAMED_AREA = 260; // of a segment
export const MARGIN_PIXELS = 17; // room for the letters that name the sides

/** @param {HTMLCanvasElement} canvas */
export function withinSideLetters({ clientWidth, clientHeight }) {
  const margin = MARGIN_PIXELS;
  return new DOMRect(margin, margin, clientWidth - 2 * margin, clientHeight - 2 * margin);
}

/**
 * @param {DOMRect} box
 * @param {DOMRect} frame
 */
function isWithin(box, frame) {
  const fitsAcross = box.left >= frame.left && box.right <= frame.right;
  return fitsAcross && box.top >= frame.top && box.bottom <= frame.bottom;
}

/**
 * @param {DOMRect} box
 * @param {DOMRect} other
 */
function overlaps(box, other) {
  return box.right > other.left && other.right > box.left && box.bottom > other.top && other.bottom > box.top;
}

/**
 * Writes each label at the first of its places where it is wholly in sight and covers no earlier one.
 * Returns those that found room.
 * @param {CanvasRenderingContext2D} context
 * @param {Label[]} labels
 */
export function writeLabels(context, labels) {
  context.font = "bold 12px sans-serif";
  context.textAlign = "center";
  context.textBaseline = "middle";
  const sight = withinSideLetters(context.canvas);
  /** @type {{ text: string, box: DOMRect }[]} */
  const written = [];
  for (const { text, colour, places } of labels) {
    const width = context.measureText(text).width + 6;
    const box = places
      .map(([x, y]) => new DOMRect(x - width / 2, y - LABEL_HEIGHT / 2, width, LABEL_HEIGHT))
      .find((each) => isWithin(each, sight) && !written.some((other) => overlaps(each, other.box)));
    if (!box) continue;
    context.fillStyle = "#000000b8";
    context.beginPath();
    context.roundRect(box.x, box.y, box.width, box.height, 3);
    context.fill();
    context.fillStyle = colour;
    context.fillText(text, box.x + width / 2, box.y + LABEL_HEIGHT / 2 + 1);
    written.push({ text, box });
  }
  return written;
}

/**
 * The middles of the four sides of a box, far enough out for a short label to leave the box in view.
 * @param {number} left
 * @param {number} top
 * @param {number} right
 * @param {number} bottom
 */
export function placesAround(left, top, right, bottom) {
  const x = (left + right) / 2;
  const y = (top + bottom) / 2;
  return [
    [x, top - 10],
    [right + 14, y],
    [left - 14, y],
    [x, bottom + 10],
  ];
}
