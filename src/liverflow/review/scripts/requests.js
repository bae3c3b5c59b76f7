// Asking the server, and saying why it has refused.

/** @import { Answers } from "liverflow/review/scripts/types.js" */

export const AUTHORIZATION = `Bearer ${new URLSearchParams(location.search).get("token")}`;
export const CHANGED = 409;
export const SCAN_MOVED = 410;
const NO_ANSWER =
  "liverflow does not answer. Your earlier edits are kept. Start liverflow again, and go on in the page that it opens.";

export class RequestError extends Error {
  /**
   * @param {string} message
   * @param {number | null} status null if there was no answer
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function statusOf(error) {
  return error instanceof RequestError ? error.status : null;
}

/**
 * The same error, with a sentence before its own.
 * @param {string} sentence
 * @param {unknown} error
 */
export function prefaced(sentence, error) {
  return new RequestError(`${sentence} ${messageOf(error)}`, statusOf(error));
}

/** @param {Response} response */
function isJson(response) {
  return response.headers.get("Content-Type")?.includes("json");
}

/**
 * With `keepalive`, the request outlives the page.
 * @param {string} path
 * @param {object} [sent]
 */
export async function responseTo(path, sent, { keepalive = false } = {}) {
  const headers = { Authorization: AUTHORIZATION };
  const options = sent ? { method: "POST", body: JSON.stringify(sent) } : {};
  const response = await fetch(path, { ...options, headers, keepalive }).catch(() => {
    throw new RequestError(NO_ANSWER, null);
  });
  if (response.ok) return response;
  const message = isJson(response) ? (await response.json()).error : await response.text();
  throw new RequestError(message, response.status);
}

/**
 * @template {keyof Answers} Path
 * @param {Path} path
 * @param {object} [sent]
 * @param {{ keepalive?: boolean }} [options]
 * @returns {Promise<Answers[Path]>}
 */
export async function ask(path, sent, options) {
  const response = await responseTo(path, sent, options);
  /** @type {unknown} */
  const answer = isJson(response) ? await response.json() : new Uint8Array(await response.arrayBuffer());
  return /** @type {Answers[Path]} */ (answer);
}
