// Shows another series of the exam in the viewer. It comes aligned, so the place and the outlines stay.

// A series covers part of the scene, on coarser voxels along the same axes.
async function greysOnScene(image, scene) {
  const coarse = await decodeSheets(image.sheets, image.shape);
  const toImage = new DOMMatrix(image.affine).inverse().multiply(new DOMMatrix(scene.affine));
  const [scales, starts] = [[toImage.m11, toImage.m22, toImage.m33], [toImage.m41, toImage.m42, toImage.m43]];
  const strides = [1, image.shape[0], image.shape[0] * image.shape[1]];
  // For each of the scene's voxels along an axis: the image's voxels on either side, and how far it is between them.
  const [xs, ys, zs] = scene.shape.map((size, axis) =>
    Array.from({ length: size }, (_, index) => ({ index, at: starts[axis] + index * scales[axis] }))
      .filter(({ at }) => at > -0.5 && at < image.shape[axis] - 0.01)
      .map(({ index, at }) => {
        const low = clamp(Math.floor(at), 0, image.shape[axis] - 1);
        const high = Math.min(low + 1, image.shape[axis] - 1);
        return { index, low: low * strides[axis], high: high * strides[axis], share: clamp(at - low, 0, 1) };
      }),
  );
  const greys = new Uint8Array(scene.shape[0] * scene.shape[1] * scene.shape[2]);
  const row = new Float32Array(image.shape[0]);
  const between = (low, high, share) => low + share * (high - low);
  for (const z of zs) {
    for (const y of ys) {
      const inSlice = (slice, x) => between(coarse[slice + y.low + x], coarse[slice + y.high + x], y.share);
      for (let x = 0; x < row.length; x++) row[x] = between(inSlice(z.low, x), inSlice(z.high, x), z.share);
      const first = (z.index * scene.shape[1] + y.index) * scene.shape[0];
      for (const x of xs) greys[first + x.index] = between(row[x.low], row[x.high], x.share) + 0.5;
    }
  }
  return greys;
}

class SeriesSwitch {
  // `choice` is a list whose first option is the viewer's own scan. `imageOf` gives any other, by its place.
  constructor(viewer, choice, imageOf) {
    Object.assign(this, { viewer, choice, imageOf });
    choice.addEventListener("input", () => this.show(choice.selectedIndex));
    viewer.controls.reset.addEventListener("click", () => this.own && choice.selectedIndex > 0 && this.show(0));
    addEventListener("keydown", (event) => {
      if (event.key.toLowerCase() !== "q" || event.ctrlKey || event.metaKey || event.altKey) return;
      if (choice.length < 2 || (isTyping(event) && event.target !== choice) || viewer.tool?.busy) return;
      event.preventDefault();
      this.show((choice.selectedIndex + (event.shiftKey ? choice.length - 1 : 1)) % choice.length);
    });
  }

  // Call it when the viewer has been given a scan.
  start() {
    this.own = { greys: this.viewer.greys, white: this.viewer.scene?.white };
    this.images = new Map();
    this.choice.selectedIndex = 0;
    delete this.viewer.element.dataset.series;
  }

  async show(place) {
    const { viewer, images } = this;
    this.choice.selectedIndex = place;
    if (place && !images.has(place)) images.set(place, this.imageOf(place));
    const image = place ? await images.get(place) : this.own;
    const isWanted = () => images === this.images && this.choice.selectedIndex === place;
    if (!isWanted()) return;
    if (!image) return images.delete(place) && this.show(0);
    const greys = image.greys ?? (await greysOnScene(image, viewer.scene));
    if (!isWanted()) return;
    viewer.swapGreys(greys, image.white);
    viewer.element.dataset.series = this.choice.selectedOptions[0].text;
  }
}
