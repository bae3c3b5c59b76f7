// Which meshes the surface shows, in what colours, and where.

/** @import { Look, Mesh, Region } from "liverflow/writers/report/scripts/types.js" */
/** @import { Viewer } from "liverflow/writers/report/scripts/viewer.js" */
import { sum } from "liverflow/writers/report/scripts/numbers.js";
import { REMOVED_LAYER } from "liverflow/writers/report/scripts/pane_painter.js";

// How far the remnant and the removed part each move away from the cut, in tenths of a millimetre.
export const SET_OFF = 130;
const CUT_COLOURS = { stays: "#5fc47d", goes: "#c08850" }; // while the segments' own are switched off
const IN_PLACE = [0, 0, 0];

/**
 * @param {Viewer} viewer
 * @param {Mesh[]} meshes
 * @returns {Look[]}
 */
export function innerLooks(viewer, meshes) {
  return meshes
    .filter(({ kind, layer }) => kind === "inside" && viewer.isTicked(layer))
    .map((mesh) => ({ mesh, colour: mesh.colour, text: mesh.label, shift: IN_PLACE }));
}

/**
 * The organs and the liver's parts. Where lesions show through, the removed part stays in place, so that
 * their distance from the cut is true.
 * @param {Viewer} viewer
 * @param {Mesh[]} meshes
 * @param {boolean} translucent
 * @returns {Look[]}
 */
export function outerLooks(viewer, meshes, translucent) {
  const cut = viewer.regions.find(({ style }) => style === "removed");
  const parts = meshes.filter(({ kind, layer }) => kind === "part" && (cut || viewer.isTicked(layer)));
  const organs = meshes
    .filter(({ kind, layer }) => kind === "organ" && viewer.isTicked(layer))
    .filter(({ layer }) => layer !== "liver" || !parts.length);
  const going = parts.filter((mesh) => cut && isRemoved(mesh, cut));
  const staying = parts.filter((mesh) => !going.includes(mesh));
  const showsRemoved = viewer.isTicked(REMOVED_LAYER);
  const isSetOff = staying.length && going.length && showsRemoved && !translucent;
  const away = isSetOff ? stepBetween(staying, going) : IN_PLACE;
  const partLooks = (showsRemoved ? parts : staying).map((mesh) => {
    const goes = going.includes(mesh);
    const hasOwnColour = mesh.layer !== REMOVED_LAYER && viewer.isTicked(mesh.layer);
    const cutColour = goes ? CUT_COLOURS.goes : CUT_COLOURS.stays;
    return {
      mesh,
      colour: hasOwnColour ? mesh.colour : cutColour,
      text: hasOwnColour ? mesh.label : null,
      hatched: goes,
      shift: goes ? away : away.map((part) => -part),
    };
  });
  return [...organs.map((mesh) => ({ mesh, colour: mesh.colour, shift: IN_PLACE })), ...partLooks];
}

/**
 * @param {Mesh} mesh
 * @param {Region} cut
 */
function isRemoved(mesh, cut) {
  if (cut.layer === REMOVED_LAYER) return mesh.removed;
  return cut.layer === mesh.layer && cut.values.includes(mesh.value);
}

/**
 * @param {Mesh[]} from
 * @param {Mesh[]} to
 */
function stepBetween(from, to) {
  const start = middleOf(from);
  const direction = middleOf(to).map((at, axis) => at - start[axis]);
  return direction.map((part) => (SET_OFF * part) / (Math.hypot(...direction) || 1));
}

/** @param {Mesh[]} meshes */
function middleOf(meshes) {
  const totals = [0, 0, 0];
  for (const { vertices } of meshes) {
    for (let at = 0; at < vertices.length; at++) totals[at % 3] += vertices[at];
  }
  const count = sum(meshes.map(({ vertices }) => vertices.length / 3));
  return totals.map((total) => total / count);
}
