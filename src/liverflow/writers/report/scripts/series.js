// Shows another series of the exam in the viewer. It comes aligned, so the place and the outlines stay.

/** @import { Scene, SeriesImage } from "liverflow/writers/report/scripts/types.js" */
/** @import { Viewer } from "liverflow/writers/report/scripts/viewer.js" */
import { isBrowserShortcut, isTyping } from "liverflow/writers/report/scripts/gestures.js";
import { clamp } from "liverflow/writers/report/scripts/numbers.js";
import { decodeSheets } from "liverflow/writers/report/scripts/unpacking.js";

/**
 * @param {number} low
 * @param {number} high
 * @param {number} share
 */
function between(low, high, share) {
  return low + share * (high - low);
}

/**
 * For each of the scene's voxels along an axis, the image's voxels on either side, and its share of the way.
 * @param {SeriesImage} image
 * @param {Scene} scene
 * @param {number} axis
 */
function neighboursAlong(image, scene, axis) {
  const toImage = new DOMMatrix(image.affine).inverse().multiply(new DOMMatrix(scene.affine));
  const scale = [toImage.m11, toImage.m22, toImage.m33][axis];
  const start = [toImage.m41, toImage.m42, toImage.m43][axis];
  const stride = [1, image.shape[0], image.shape[0] * image.shape[1]][axis];
  const size = image.shape[axis];
  return Array.from({ length: scene.shape[axis] }, (_, index) => ({ index, at: start + index * scale }))
    .filter(({ at }) => at > -0.5 && at < size - 0.01)
    .map(({ index, at }) => {
      const low = clamp(Math.floor(at), 0, size - 1);
      const high = Math.min(low + 1, size - 1);
      return { index, low: low * stride, high: high * stride, share: clamp(at - low, 0, 1) };
    });
}

/**
 * A series covers part of the scene, on coarser voxels along the same axes.
 * @param {SeriesImage} image
 * @param {Scene} scene
 */
async function greysOnScene(image, scene) {
  const coarse = await decodeSheets(image.sheets, image.shape);
  const [xs, ys, zs] = [0, 1, 2].map((axis) => neighboursAlong(image, scene, axis));
  const greys = new Uint8Array(scene.shape[0] * scene.shape[1] * scene.shape[2]);
  const row = new Float32Array(image.shape[0]);
  for (const z of zs) {
    for (const y of ys) {
      for (let x = 0; x < row.length; x++) {
        const below = between(coarse[z.low + y.low + x], coarse[z.low + y.high + x], y.share);
        const above = between(coarse[z.high + y.low + x], coarse[z.high + y.high + x], y.share);
        row[x] = between(below, above, z.share);
      }
      const first = (z.index * scene.shape[1] + y.index) * scene.shape[0];
      for (const x of xs) greys[first + x.index] = between(row[x.low], row[x.high], x.share) + 0.5;
    }
  }
  return greys;
}

export class SeriesSwitch {
  /** @type {Map<number, Promise<SeriesImage | null>>} */
  images = new Map();

  /**
   * @param {Viewer} viewer
   * @param {HTMLSelectElement} choice whose first option is the viewer's own scan
   * @param {(place: number) => Promise<SeriesImage | null>} imageOf any other option
   */
  constructor(viewer, choice, imageOf) {
    this.viewer = viewer;
    this.choice = choice;
    this.imageOf = imageOf;
    this.own = { greys: viewer.greys, white: viewer.scene.white };
    choice.addEventListener("input", () => this.show(choice.selectedIndex));
    viewer.controls.reset.addEventListener("click", () => {
      if (choice.selectedIndex > 0) this.show(0);
    });
    addEventListener("keydown", (event) => this.key(event));
  }

  /** Call it when the viewer has been given another scan. */
  restart() {
    this.own = { greys: this.viewer.greys, white: this.viewer.scene.white };
    this.images = new Map();
    this.choice.selectedIndex = 0;
    delete this.viewer.element.dataset.series;
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { choice } = this;
    if (event.key.toLowerCase() !== "q" || isBrowserShortcut(event) || isTyping(event)) return;
    if (choice.length < 2 || this.viewer.tool?.busy) return;
    event.preventDefault();
    const step = event.shiftKey ? -1 : 1;
    this.show((choice.selectedIndex + step + choice.length) % choice.length);
  }

  /** @param {number} place */
  async show(place) {
    const { viewer, images } = this;
    this.choice.selectedIndex = place;
    const shown = place === 0 ? this.own : await this.other(place);
    const isStillWanted = images === this.images && this.choice.selectedIndex === place;
    if (!isStillWanted) return;
    if (shown) {
      viewer.swapGreys(shown.greys, shown.white);
      viewer.element.dataset.series = this.choice.selectedOptions[0].text;
    } else {
      images.delete(place); // so that it is asked for again
      this.show(0);
    }
  }

  /** @param {number} place */
  async other(place) {
    const { scene } = this.viewer;
    if (!this.images.has(place)) this.images.set(place, this.imageOf(place));
    const image = await this.images.get(place);
    return image && { greys: await greysOnScene(image, scene), white: image.white };
  }
}
