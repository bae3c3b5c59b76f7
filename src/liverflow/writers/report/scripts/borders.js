// A region's border and area in one slice, and the inks that they are drawn with.

/** @import { Run } from "liverflow/writers/report/scripts/types.js" */
import { contextOf, element } from "liverflow/writers/report/scripts/dom.js";
import { sum } from "liverflow/writers/report/scripts/numbers.js";

// Of a square's top, right, bottom and left sides.
const MIDPOINTS = [
  [0, -0.5],
  [0.5, 0],
  [0, 0.5],
  [-0.5, 0],
];

/**
 * Marching squares: the border runs midway between a region's voxels and their neighbours.
 * @param {Uint8Array} plane with an empty frame of one voxel
 * @param {number} columns
 * @param {number} rows
 * @param {number[]} values those of the region
 */
export function trace(plane, columns, rows, values) {
  const inside = new Uint8Array(256);
  for (const value of values) inside[value] = 1;
  const line = new Path2D();
  /** @type {Run[]} */
  const runs = [];
  for (let row = 0; row <= rows; row++) {
    let topLeft = 0;
    let bottomLeft = 0;
    let runStart = 0;
    for (let column = 0, index = row * (columns + 2) + 1; column <= columns; column++, index++) {
      const topRight = inside[plane[index]];
      const bottomRight = inside[plane[index + columns + 2]];
      if (topLeft !== topRight || topRight !== bottomRight || bottomRight !== bottomLeft) {
        crossSquare(line, column, row, [topLeft, topRight, bottomRight, bottomLeft]);
        if (bottomRight > bottomLeft) runStart = column;
        if (bottomRight < bottomLeft) {
          runs.push({ x: (runStart + column) / 2, y: row + 0.5, length: column - runStart });
        }
      }
      topLeft = topRight;
      bottomLeft = bottomRight;
    }
  }
  const area = new Path2D();
  for (const { x, y, length } of runs) area.rect(x - length / 2, y - 0.5, length, 1);
  return { line, area, runs };
}

/**
 * @param {Path2D} line
 * @param {number} column
 * @param {number} row
 * @param {number[]} corners clockwise from the top left, 1 for those inside
 */
function crossSquare(line, column, row, corners) {
  const crossed = MIDPOINTS.filter((_, side) => corners[side] !== corners[(side + 1) % 4]);
  for (let from = 0; from < crossed.length; from += 2) {
    line.moveTo(column + crossed[from][0], row + crossed[from][1]);
    line.lineTo(column + crossed[from + 1][0], row + crossed[from + 1][1]);
  }
}

/**
 * The area of a traced region, and the middles of its rows, those near its centre first.
 * @param {Run[]} runs
 */
export function extentOf(runs) {
  const count = sum(runs.map((run) => run.length));
  const x = sum(runs.map((run) => run.length * run.x)) / count;
  const y = sum(runs.map((run) => run.length * run.y)) / count;
  /** @param {Run} run */
  const cost = (run) => Math.hypot(run.x - x, run.y - y) - run.length / 8;
  return { count, middles: runs.toSorted((one, other) => cost(one) - cost(other)) };
}

/** @param {CanvasRenderingContext2D} tile */
function patternOf(tile) {
  const pattern = tile.createPattern(tile.canvas, "repeat");
  if (!pattern) throw new Error("The tile is empty.");
  return pattern;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Path2D} area
 * @param {number} density the canvas's pixels in one of the page's
 * @param {string} shade the colour between the stripes
 */
export function hatch(context, area, density, shade) {
  const size = Math.round(8 * density);
  const tile = contextOf(element("canvas", { width: size, height: size }));
  tile.fillStyle = shade;
  tile.fillRect(0, 0, size, size);
  tile.fillStyle = "#ffffff90";
  for (let step = 0; step < size; step++) tile.fillRect(step, size - 1 - step, density, 1);
  const stripes = patternOf(tile);
  stripes.setTransform(new DOMMatrix().scale(1 / density));
  context.fillStyle = stripes;
  context.fill(area);
}

/** @param {string} colour */
export function chequered(colour) {
  const tile = contextOf(element("canvas", { width: 8, height: 8 }));
  tile.fillStyle = colour;
  for (const corner of [0, 4]) tile.fillRect(corner, corner, 4, 4);
  return patternOf(tile);
}
