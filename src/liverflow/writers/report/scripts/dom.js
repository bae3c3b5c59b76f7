// Finding and making elements. A missing one is a fault of the template, and throws.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
export function one(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof type) return found;
  throw new TypeError(`The page has no ${type.name} at ${selector}.`);
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
export function all(selector, type, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((found) => (found instanceof type ? [found] : []));
}

/** @param {string} id */
export function byId(id) {
  return one(`#${id}`, HTMLElement);
}

/** @param {string} id */
export function inputById(id) {
  return one(`#${id}`, HTMLInputElement);
}

/** @param {string} id */
export function selectById(id) {
  return one(`#${id}`, HTMLSelectElement);
}

/** @param {string} id */
export function buttonById(id) {
  return one(`#${id}`, HTMLButtonElement);
}

/**
 * The element that matches, at or around the event's target.
 * @param {Event} event
 * @param {string} selector
 */
export function closestTo({ target }, selector) {
  const found = target instanceof Element ? target.closest(selector) : null;
  return found instanceof HTMLElement ? found : null;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} id of a script element that holds JSON */
export function dataIn(id) {
  return JSON.parse(byId(id).textContent);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {CanvasRenderingContext2DSettings} [settings]
 */
export function contextOf(canvas, settings) {
  const context = canvas.getContext("2d", settings);
  if (!context) throw new Error("This browser cannot draw the images.");
  return context;
}
