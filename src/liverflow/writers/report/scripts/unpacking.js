// From the text that a page holds, or that the server sends, to arrays.

/** @import { PackedPatch, Patch } from "liverflow/writers/report/scripts/types.js" */
import { contextOf, element } from "liverflow/writers/report/scripts/dom.js";

/** @param {string} base64 of deflated bytes */
export function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

/**
 * @param {PackedPatch[]} patches
 * @returns {Promise<Patch[]>}
 */
export function unpackPatches(patches) {
  return Promise.all(
    patches.map(async (patch) => ({ ...patch, values: new Uint8Array(await unpack(patch.values)) })),
  );
}

/**
 * @param {string[]} sheets the addresses of pictures that hold the slices one below the other
 * @param {number[]} shape
 */
export async function decodeSheets(sheets, shape) {
  const voxels = new Uint8Array(shape[0] * shape[1] * shape[2]);
  const context = contextOf(element("canvas", {}), { willReadFrequently: true });
  let filled = 0;
  for (const sheet of sheets) {
    const image = new Image();
    await new Promise((resolve, reject) => {
      image.onload = resolve;
      image.onerror = reject;
      image.src = sheet;
    });
    context.canvas.width = image.width;
    context.canvas.height = image.height;
    context.drawImage(image, 0, 0);
    const pixels = context.getImageData(0, 0, image.width, image.height).data;
    for (let index = 0; index < pixels.length; index += 4) voxels[filled++] = pixels[index];
  }
  return voxels;
}
