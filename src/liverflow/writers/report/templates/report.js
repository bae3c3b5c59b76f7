// Fills the viewer from the data in the page.

async function decodeSheets(sheets, shape) {
  const voxels = new Uint8Array(shape[0] * shape[1] * shape[2]);
  const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  let filled = 0;
  for (const sheet of sheets) {
    const image = new Image();
    await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: sheet }));
    Object.assign(context.canvas, { width: image.width, height: image.height });
    context.drawImage(image, 0, 0);
    const pixels = context.getImageData(0, 0, image.width, image.height).data;
    for (let index = 0; index < pixels.length; index += 4) voxels[filled++] = pixels[index];
  }
  return voxels;
}

const viewer = new Viewer();

(async () => {
  const scene = JSON.parse(document.getElementById("viewer-data").textContent);
  const sheets = document.getElementById("viewer-sheets").textContent.trim().split(" ");
  viewer.show(scene, await decodeSheets(sheets, scene.shape), await unpackPatches(scene.patches));
  await viewer.surface.show(scene.surfaces);
  document.body.dataset.ready = "true";
})();
