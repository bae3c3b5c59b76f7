// Asking the server, and saying why it has refused.

const TOKEN = new URLSearchParams(location.search).get("token");
const [CHANGED, SCAN_MOVED] = [409, 410];

async function ask(path, sent, more = {}) {
  const options = { ...more, headers: { Authorization: `Bearer ${TOKEN}` }, ...(sent && { method: "POST", body: JSON.stringify(sent) }) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Earlier edits are kept: start liverflow review again, and open its new address.");
  });
  const type = response.headers.get("Content-Type") ?? "";
  if (response.ok) return type.includes("json") ? response.json() : new Uint8Array(await response.arrayBuffer());
  const message = type.includes("json") ? (await response.json()).error : await response.text();
  throw Object.assign(new Error(message), { status: response.status });
}

function troubleWith({ status, message }) {
  if (status !== SCAN_MOVED) return message;
  return `${message}.\n\nStop the server, and say where the scan or the batch's ROOT is now:\nliverflow review DIR --scans PATH`;
}
