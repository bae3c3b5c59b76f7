// Fills the viewer from the data in the page, and lets the reader choose an operation and a map.

function showOnly(attribute, chosen) {
  for (const element of document.querySelectorAll(`[${attribute}]`)) element.hidden = element.getAttribute(attribute) !== chosen;
}

// `chosen` is a place among the scene's cuts, or "none". The headline and the figures follow the pictures.
function showCut(chosen) {
  const cut = viewer.scene.cuts[chosen];
  const others = viewer.scene.regions.filter(({ style }) => style !== "removed");
  const filled = others.filter(({ style }) => style === "filled");
  viewer.setRegions([...filled, ...(cut ? [cut.region] : []), ...others.slice(filled.length)]);
  showOnly("data-cut", chosen);
  for (const aboutThePlan of document.querySelectorAll("[data-code=lesion_in_remnant]")) aboutThePlan.hidden = chosen !== "0";
  for (const row of document.querySelectorAll("[data-choose-cut]")) row.querySelector("button").ariaPressed = row.dataset.chooseCut === chosen;
  const removedSwitch = document.getElementById("removed-switch");
  if (removedSwitch) Object.assign(removedSwitch, { hidden: !cut }).querySelector("input").checked = true;
  viewer.surface.draw();
  return cut;
}

function showMap(chosen) {
  viewer.map = mapLayers[chosen] ?? null;
  showOnly("data-map", chosen);
  if (mapChoice) mapChoice.value = chosen;
  viewer.draw();
}

function takeChoice({ target }) {
  const { chooseCut, chooseMap } = target.closest("[data-choose-cut], [data-choose-map]")?.dataset ?? {};
  if (chooseMap) showMap(chooseMap);
  if (!chooseCut) return;
  const cut = showCut(chooseCut);
  viewer.controls.outline.checked = true;
  if (cut) viewer.goTo(viewer.voxelAt(cut.positionMm));
  if (target.closest(".details")) scrollTo(0, 0);
  else viewer.element.scrollIntoView({ block: "nearest" });
}

const viewer = new Viewer();
const mapChoice = document.getElementById("map");
let mapLayers = [];

(async () => {
  const scene = JSON.parse(document.getElementById("viewer-data").textContent);
  const sheets = document.getElementById("viewer-sheets").textContent.trim().split(" ");
  viewer.show(scene, await decodeSheets(sheets, scene.shape), await unpackPatches(scene.patches));
  const readout = (index) => document.querySelector(`[data-map="${index}"] output`);
  mapLayers = await Promise.all(scene.maps.map((map, index) => map && MapLayer.from(map, scene.palette, viewer, readout(index))));
  await viewer.surface.show(scene.surfaces);
  const firstCut = document.querySelector("[data-cut]:not([hidden])")?.dataset.cut ?? "none";
  addEventListener("click", takeChoice);
  mapChoice?.addEventListener("input", () => showMap(mapChoice.value));
  viewer.controls.reset.addEventListener("click", () => {
    showCut(firstCut);
    showMap("");
  });
  const seriesChoice = document.getElementById("series");
  if (seriesChoice) {
    const images = JSON.parse(document.getElementById("series-data").textContent);
    new SeriesSwitch(viewer, seriesChoice, (place) => images[place - 1]).start();
  }
  document.body.dataset.ready = "true";
})();
