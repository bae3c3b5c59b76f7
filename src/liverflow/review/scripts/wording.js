// Figures and statuses as the page writes them, and the places where it speaks.

/** @import { Entry } from "liverflow/review/scripts/types.js" */
import { byId, one } from "liverflow/writers/report/scripts/dom.js";

export const NOT_SEEN = "Nothing was done, as the scan was not on screen yet.";

/** @param {number} ml */
export function millilitres(ml) {
  return `${ml.toFixed(ml < 10 ? 1 : 0)}\u00a0mL`;
}

/** @param {number} ml */
export function lesionVolume(ml) {
  return `${ml.toFixed(ml < 1 ? 2 : 1)}\u00a0mL`;
}

/** @param {Entry} entry */
export function statusWords({ status }) {
  return status === "edited" ? "edited elsewhere" : status.replace("_", " ");
}

/** @param {string} words */
export function capitalised(words) {
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** @param {string} message which replaces any failure */
export function say(message) {
  byId("message").textContent = message;
  byId("failure").textContent = "";
}

/** @param {string} failure */
export function sayFailure(failure) {
  byId("message").textContent = "";
  byId("failure").textContent = failure;
}

/** @param {string} text shown in place of the planes */
export function showTrouble(text) {
  byId("trouble").textContent = text;
  byId("trouble").hidden = !text;
}

/**
 * Resolves to whether the reviewer agrees. The safe answer has the focus.
 * @param {string} question
 * @param {string} yes the words on the button that agrees
 * @returns {Promise<boolean>}
 */
export function confirmed(question, yes) {
  const dialog = one("#question", HTMLDialogElement);
  const agreeing = one("[value=yes]", HTMLButtonElement, dialog);
  byId("question-words").textContent = question;
  agreeing.textContent = yes;
  dialog.showModal();
  // Not on `close`, which comes later, and may then be that of the question before.
  return new Promise((resolve) => {
    dialog.onsubmit = ({ submitter }) => resolve(submitter === agreeing);
    dialog.oncancel = () => resolve(false);
  });
}
