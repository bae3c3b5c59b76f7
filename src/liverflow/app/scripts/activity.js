// The lines above the queue that say what the app is doing, and what it has left out.

/** @import { Progress, Status } from "liverflow/app/scripts/types.js" */
import { byId, one } from "liverflow/writers/report/scripts/dom.js";

const LEFT_OUT_NAMED = 3;

/**
 * @param {Status | null} status
 * @returns {Progress | null}
 */
function progressOf(status) {
  if (!status?.isBusy) return null;
  if (!status.progress?.total) return { words: "Working" };
  const { phase, done, total } = status.progress;
  return { words: `${phase}, ${done} of ${total}`, done, total };
}

/** @param {string[]} names */
function leftOutWords(names) {
  if (!names.length) return "";
  const more = names.length > LEFT_OUT_NAMED ? `, and ${names.length - LEFT_OUT_NAMED} more` : "";
  return `These were left out: ${names.slice(0, LEFT_OUT_NAMED).join(", ")}${more}.`;
}

/**
 * @param {Status | null} status of the run
 * @param {Progress | null} copying which goes first
 */
export function showActivity(status, copying) {
  const progress = copying ?? progressOf(status);
  const isStopped = !progress && Boolean(status?.isCancelled || status?.failure);
  byId("activity").hidden = !progress && !isStopped;
  byId("cancel").hidden = isStopped;
  byId("continue").hidden = !isStopped;
  const words = progress?.words ?? "Stopped";
  if (byId("doing").textContent !== words) byId("doing").textContent = words; // a screen reader repeats it
  const bar = one("#activity progress", HTMLProgressElement);
  bar.hidden = isStopped;
  // Never without a value: without a graphics card, the bar's animation takes time from the scan.
  bar.value = (progress?.done ?? 0) / (progress?.total || 1);
  byId("left-out").textContent = leftOutWords(status?.leftOut ?? []);
}
