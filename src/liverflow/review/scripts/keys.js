// The page's shortcuts. Most are named by their control's `aria-keyshortcuts`.

/** @import { Page } from "liverflow/review/scripts/page.js" */
import { NOT_SEEN, say } from "liverflow/review/scripts/wording.js";
import { all } from "liverflow/writers/report/scripts/dom.js";
import { isInDialog, isTyping } from "liverflow/writers/report/scripts/gestures.js";

/** @type {Record<string, string | undefined>} */
const WHY_DISABLED = {
  undo: "There is nothing to undo.",
  redo: "There is nothing to redo.",
  save: "There is nothing to save.",
};

/** @type {Record<string, ((page: Page, event: KeyboardEvent) => void) | undefined>} */
const WITHOUT_CONTROL = {
  1: (page) => page.viewer.panes[2].canvas.focus(),
  2: (page) => page.viewer.panes[1].canvas.focus(),
  3: (page) => page.viewer.panes[0].canvas.focus(),
  J: (page) => page.openNeighbour(1),
  K: (page) => page.openNeighbour(-1),
  F: (page) => page.panel.visitNextFinding(),
  W: (page, event) => page.lesions.step(event.shiftKey ? -1 : 1),
};

/** @param {KeyboardEvent} event */
function shortcutOf({ key, ctrlKey, metaKey, shiftKey }) {
  const letter = key.toUpperCase();
  if (!ctrlKey && !metaKey) return letter;
  return shiftKey && letter === "Z" ? "Control+Y" : `Control+${letter}`;
}

/**
 * @param {Page} page
 * @param {KeyboardEvent} event
 */
export function takeKey(page, event) {
  const { tool } = page.viewer;
  if (!page.opened || isInDialog(event)) return;
  if (event.key === "Escape") {
    event.preventDefault(); // or leaving the search would clear it
    if (tool?.busy) tool.cancel();
    else page.viewer.focus();
    return;
  }
  const shortcut = shortcutOf(event);
  if (event.altKey || (isTyping(event) && shortcut !== "Control+S")) return;
  const action = WITHOUT_CONTROL[shortcut];
  const control = all(`[aria-keyshortcuts="${CSS.escape(shortcut)}"]`, HTMLElement).at(0);
  if (!action && !control) return;
  event.preventDefault();
  if (event.repeat && !shortcut.startsWith("Control+")) return; // a held key gives one verdict
  if (tool?.busy) say("Finish the stroke first, or cancel it with Esc.");
  else if (action) action(page, event);
  else if (control) use(control, page.isReady);
}

/**
 * @param {HTMLElement} control
 * @param {boolean} isOnScreen whether the scan is
 */
function use(control, isOnScreen) {
  if (control.matches(":disabled")) {
    say(isOnScreen ? (WHY_DISABLED[control.id] ?? "") : NOT_SEEN);
  } else if (control instanceof HTMLSelectElement) {
    control.selectedIndex = (control.selectedIndex + 1) % control.length;
  } else if (control.matches("button, [type=checkbox]")) {
    control.click();
  } else {
    control.focus();
  }
}
