// What a stroke would do, shown while the button is still held.

/** @import { Page } from "liverflow/review/scripts/page.js" */
/** @import { EditingTool } from "liverflow/review/scripts/tools.js" */
/** @import { Preview } from "liverflow/review/scripts/types.js" */
import { showRemnant, showVolume } from "liverflow/review/scripts/panel.js";
import { lesionVolume, say } from "liverflow/review/scripts/wording.js";
import { unpackPatches } from "liverflow/writers/report/scripts/unpacking.js";

/**
 * At most one waits its turn, and that takes the stroke as it is by then.
 * @param {Page} page
 * @param {EditingTool} tool
 */
export function askForPreview(page, tool) {
  const { opened } = page;
  if (!opened || opened.previewWaits) return;
  opened.previewWaits = true;
  page.inTurn(opened, async () => {
    opened.previewWaits = false;
    const { stroke } = tool;
    if (!stroke) return;
    const { more } = stroke;
    const preview = await page.request(opened, "preview", stroke).catch((error) => {
      tool.cancel();
      throw error;
    });
    const patches = await unpackPatches(preview.patches);
    if (tool.stroke !== stroke) return;
    dropPreview(page);
    opened.previewBack = page.viewer.apply(patches);
    tool.moreRange = preview.moreRange;
    showFigures(preview);
    say(previewWords(preview, more));
  });
}

/** @param {Page} page */
export function dropPreview(page) {
  if (!page.opened?.state) return;
  page.viewer.apply(page.opened.previewBack.splice(0));
  page.panel.show();
}

/** @param {Preview} preview */
function showFigures({ lesion, liverMl, operations }) {
  if (lesion) {
    const words = `lesion ${lesion.number}, ${Math.round(lesion.diameterMm)}\u00a0mm, if you let go`;
    showVolume(lesion.ml, words, lesionVolume);
  } else {
    showVolume(liverMl, "if you let go");
  }
  if (operations) showRemnant(operations);
}

/**
 * @param {Preview} preview
 * @param {number} more
 */
function previewWords({ boundary, movesWholeOutline, lesion }, more) {
  if (boundary) return `You are moving the boundary at the ${boundary}.`;
  const steps = more > 0 ? `+${more}` : String(more);
  if (lesion) {
    return more
      ? `The lesion's edge is moved by ${steps}.`
      : "Drag right to widen the lesion, or left to narrow it.";
  }
  if (movesWholeOutline) {
    return more ? `The whole outline is moved by ${steps}.` : "Drag right to move the whole outline.";
  }
  return more ? `The amount is changed by ${steps}.` : "Drag right for more, or left for less.";
}
