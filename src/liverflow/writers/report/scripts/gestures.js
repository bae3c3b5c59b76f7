// Keys, the wheel and two fingers, as the planes and the surface read them.

/** @import { ClientPoint } from "liverflow/writers/report/scripts/types.js" */
import { closestTo } from "liverflow/writers/report/scripts/dom.js";
import { clamp } from "liverflow/writers/report/scripts/numbers.js";

/** @type {Record<string, number[] | undefined>} to the right and downwards */
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** @type {Record<string, number | undefined>} */
export const ZOOM_KEYS = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 };

/** @param {KeyboardEvent} event */
export function isBrowserShortcut(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}

/** @param {Event} event */
export function isInDialog(event) {
  return closestTo(event, "dialog[open]") !== null;
}

/**
 * A list or a number keeps the focus after it is used, and must not take the next shortcut.
 * @param {KeyboardEvent} event
 */
export function isTyping(event) {
  if (isInDialog(event) || closestTo(event, "textarea, [type=text], [type=search]")) return true;
  return closestTo(event, "[type=number]") !== null && !/^[a-z/]$/i.test(event.key);
}

/** @param {WheelEvent} event */
export function wheelTravel(event) {
  return event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 100 * event.deltaY;
}

/** @param {WheelEvent} event */
export function wheelZoom(event) {
  return Math.exp(-clamp(wheelTravel(event), -25, 25) / 100);
}

/** @param {TouchList} touches */
function measurePinch([one, other]) {
  return {
    clientX: (one.clientX + other.clientX) / 2,
    clientY: (one.clientY + other.clientY) / 2,
    gap: Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1,
  };
}

/**
 * These are touch events, as only those can keep the page from scrolling once the second finger is down.
 * @param {HTMLCanvasElement} canvas
 * @param {() => void} start
 * @param {(middle: ClientPoint, moved: number[], spread: number) => void} step
 */
export function onPinch(canvas, start, step) {
  /** @type {ReturnType<typeof measurePinch> | null} */
  let last = null;
  /** @param {TouchEvent} event */
  const follow = (event) => {
    const now = event.targetTouches.length === 2 ? measurePinch(event.targetTouches) : null;
    if (now && event.cancelable) event.preventDefault();
    if (now && last) step(now, [now.clientX - last.clientX, now.clientY - last.clientY], now.gap / last.gap);
    else if (now) start();
    last = now;
  };
  for (const type of /** @type {const} */ (["touchstart", "touchmove", "touchend", "touchcancel"])) {
    canvas.addEventListener(type, follow, { passive: false });
  }
}
