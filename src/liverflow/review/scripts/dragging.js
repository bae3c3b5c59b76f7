/** @import { Pane } from "liverflow/writers/report/scripts/pane.js" */
/** @import { Tool } from "liverflow/writers/report/scripts/types.js" */
import { ARROWS } from "liverflow/writers/report/scripts/gestures.js";

/**
 * Enter stands for the mouse button, and the arrows for the drag between two of them.
 * Returns whether it took the key.
 * @param {Tool & { pane: Pane | null, nudge(pane: Pane, arrow: number[]): void }} tool
 * @param {Pane} pane
 * @param {KeyboardEvent} event
 */
export function dragByKeys(tool, pane, event) {
  if (event.key === "Enter" || event.key === " ") {
    if (event.repeat) return true;
    if (tool.busy) tool.release();
    else tool.press(pane, [...pane.viewer.point]);
    return true;
  }
  const arrow = ARROWS[event.key];
  if (!arrow || !tool.busy || pane !== tool.pane) return false;
  tool.nudge(pane, arrow);
  return true;
}
