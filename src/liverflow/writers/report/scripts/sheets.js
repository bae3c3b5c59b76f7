// The names on the printed sheets, and the way back to the index.

import { all, byId, one } from "liverflow/writers/report/scripts/dom.js";

function offerPrinting() {
  const form = byId("printing");
  const name = one("input", HTMLInputElement, form);
  one("[popovertarget=printing]", HTMLElement).hidden = false;
  name.oninput = () => {
    byId("printed-name").textContent = name.value;
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    form.hidePopover();
    print();
  };
}

/**
 * The index puts its page, search, filter and place into the links that lead here.
 * @param {HTMLAnchorElement} link
 */
function leadBackToPlace(link) {
  const indexState = /^#from=(index(?:-\d+)?\.html\?.*)$/.exec(location.hash)?.[1];
  if (indexState) link.href = new URL(indexState, link.href).href;
}

/** In a batch, only the folder's name holds the subject and the visit, so that the file need not store it. */
function nameAfterFolder() {
  const batchName = /\/([^/]+)-[0-9a-f]{12}\/[^/]*$/.exec(decodeURI(location.pathname))?.[1];
  if (!batchName || document.querySelector(".input-name")?.textContent.startsWith(batchName)) return;
  for (const name of all(".batch-name", HTMLElement)) name.textContent = `${batchName} ·`;
}

offerPrinting();
const allScans = document.getElementById("all-scans");
if (allScans instanceof HTMLAnchorElement) {
  leadBackToPlace(allScans);
  nameAfterFolder();
}
