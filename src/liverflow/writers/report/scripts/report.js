// Fills the viewer from the data in the page, and lets the reader choose an operation and a map.

/** @import { ReportScene, SeriesImage } from "liverflow/writers/report/scripts/types.js" */
import "liverflow/writers/report/scripts/sheets.js";
import { all, byId, closestTo, dataIn, one } from "liverflow/writers/report/scripts/dom.js";
import { MapLayer } from "liverflow/writers/report/scripts/map_layer.js";
import { SeriesSwitch } from "liverflow/writers/report/scripts/series.js";
import { decodeSheets, unpackPatches } from "liverflow/writers/report/scripts/unpacking.js";
import { Viewer } from "liverflow/writers/report/scripts/viewer.js";

/** @type {ReportScene} */
const scene = dataIn("viewer-data");
const viewer = new Viewer();
const mapChoice = all("#map", HTMLSelectElement).at(0);
const seriesChoice = all("#series", HTMLSelectElement).at(0);
/** @type {Map<string, MapLayer>} by their place among the scene's maps */
const mapLayers = new Map();

/**
 * @param {string} attribute
 * @param {string} chosen
 */
function showOnly(attribute, chosen) {
  for (const each of all(`[${attribute}]`, HTMLElement))
    each.hidden = each.getAttribute(attribute) !== chosen;
}

/**
 * The headline and the figures follow the pictures.
 * @param {string} chosen a place among the scene's cuts, or "none"
 */
function showCut(chosen) {
  const cut = chosen === "none" ? null : scene.cuts[Number(chosen)];
  const filled = scene.regions.filter(({ style }) => style === "filled");
  const lines = scene.regions.filter(({ style }) => style !== "filled" && style !== "removed");
  viewer.setRegions(cut ? [...filled, cut.region, ...lines] : [...filled, ...lines]);
  showOnly("data-cut", chosen);
  for (const aboutThePlan of all("[data-code=lesion_in_remnant]", HTMLElement)) {
    aboutThePlan.hidden = chosen !== "0";
  }
  for (const row of all("[data-choose-cut]", HTMLElement)) {
    one("button", HTMLButtonElement, row).ariaPressed = String(row.dataset.chooseCut === chosen);
  }
  for (const removedSwitch of all("#removed-switch", HTMLElement)) {
    removedSwitch.hidden = !cut;
    one("input", HTMLInputElement, removedSwitch).checked = true;
  }
  viewer.surface.draw();
  return cut;
}

/** @param {string} chosen a place among the scene's maps, or "" */
function showMap(chosen) {
  viewer.map = mapLayers.get(chosen) ?? null;
  showOnly("data-map", chosen);
  if (mapChoice) mapChoice.value = chosen;
  viewer.draw();
}

/** @param {MouseEvent} click */
function takeChoice(click) {
  const { chooseCut, chooseMap } = closestTo(click, "[data-choose-cut], [data-choose-map]")?.dataset ?? {};
  if (chooseMap) showMap(chooseMap);
  if (!chooseCut) return;
  const cut = showCut(chooseCut);
  viewer.controls.outline.checked = true;
  if (cut) viewer.goTo(viewer.voxelAt(cut.positionMm));
  if (closestTo(click, ".details")) scrollTo(0, 0);
  else viewer.element.scrollIntoView({ block: "nearest" });
}

async function unpackMaps() {
  for (const [place, packed] of scene.maps.entries()) {
    if (!packed) continue;
    const readout = one(`[data-map="${place}"] output`, HTMLOutputElement);
    const layer = new MapLayer(packed, scene.palette, viewer.toPatient, readout);
    await layer.unpack();
    mapLayers.set(String(place), layer);
  }
}

Object.assign(window, { viewer }); // for tests and benchmarks
const sheets = byId("viewer-sheets").textContent.trim().split(" ");
viewer.show(scene, await decodeSheets(sheets, scene.shape), await unpackPatches(scene.patches));
await unpackMaps();
await viewer.surface.show(scene.surfaces);

const firstCut = all("[data-cut]:not([hidden])", HTMLElement).at(0)?.dataset.cut ?? "none";
addEventListener("click", takeChoice);
mapChoice?.addEventListener("input", () => showMap(mapChoice.value));
viewer.controls.reset.addEventListener("click", () => {
  showCut(firstCut);
  showMap("");
});
if (seriesChoice) {
  /** @type {SeriesImage[]} */
  const images = dataIn("series-data");
  new SeriesSwitch(viewer, seriesChoice, async (place) => images[place - 1]).restart();
}
document.body.dataset.ready = "true";
