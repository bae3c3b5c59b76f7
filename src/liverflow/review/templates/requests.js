// Asking the server, and saying why it has refused.

const TOKEN = new URLSearchParams(location.search).get("token");
const [CHANGED, SCAN_MOVED] = [409, 410];

async function answerTo(path, sent, more = {}) {
  const options = { ...more, headers: { Authorization: `Bearer ${TOKEN}` }, ...(sent && { method: "POST", body: JSON.stringify(sent) }) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Earlier edits are kept: start liverflow again, and open its new address.");
  });
  if (response.ok) return response;
  const message = isJson(response) ? (await response.json()).error : await response.text();
  throw Object.assign(new Error(message), { status: response.status });
}

function isJson(response) {
  return response.headers.get("Content-Type")?.includes("json");
}

async function ask(path, sent, more) {
  const response = await answerTo(path, sent, more);
  return isJson(response) ? response.json() : new Uint8Array(await response.arrayBuffer());
}

function troubleWith({ status, message }) {
  if (status !== SCAN_MOVED) return message;
  return `${message}.\n\nStop the server, and say where the scan or the batch's ROOT is now:\nliverflow review DIR --scans PATH`;
}

function start(PageType) {
  ask("queue").then(
    (entries) => (window.page = new PageType(entries)),
    (error) => Object.assign(byId("trouble"), { textContent: error.message, hidden: false }),
  );
}
