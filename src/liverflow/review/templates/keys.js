// The page's shortcuts. Most are named by their control's `aria-keyshortcuts`.

function takeKey(page, event) {
  const { viewer, queue } = page;
  const letter = event.key.toLowerCase();
  const command = event.ctrlKey || event.metaKey;
  if (!page.opened || isInDialog(event)) return;
  if (letter === "escape") event.preventDefault(); // or leaving the search would clear it
  if (letter === "escape") return viewer.tool?.busy ? viewer.tool.cancel() : viewer.main?.canvas.focus();
  if (event.altKey || (isTyping(event) && !(command && letter === "s"))) return;
  const shortcut = command ? `Control+${event.shiftKey && letter === "z" ? "Y" : letter.toUpperCase()}` : letter.toUpperCase();
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(shortcut)}"]`);
  const pane = !command && viewer.panes[{ 1: 2, 2: 1, 3: 0 }[letter]];
  const step = !command && { j: 1, k: -1 }[letter];
  if (!control && !pane && !step && shortcut !== "F") return;
  event.preventDefault();
  if (event.repeat && !command) return; // a held key gives one verdict
  if (viewer.tool?.busy) page.say("Finish the stroke first, or cancel it with Esc.");
  else if (pane) pane.canvas.focus();
  else if (step) page.open(queue.neighbour(step) ?? queue.current);
  else if (shortcut === "W") page.lesions.step(event.shiftKey ? -1 : 1);
  else if (!control) page.visitNextFinding();
  else if (control.disabled) page.say(whyNot(page, control));
  else if (control.matches("select")) control.selectedIndex = (control.selectedIndex + 1) % control.length;
  else if (control.matches("button, [type=checkbox]")) control.click();
  else control.focus();
}

function whyNot(page, control) {
  if (!page.isReady) return NOT_SEEN;
  return { undo: "There is nothing to undo.", redo: "There is nothing to redo.", save: "There is nothing to save." }[control.id] ?? "";
}

// Resolves to whether the reviewer agrees. The safe answer has the focus.
function confirmed(question, yes) {
  const dialog = byId("question");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = yes;
  dialog.showModal();
  // Not on `close`, which comes later, and may then be that of the question before.
  return new Promise((resolve) => {
    dialog.onsubmit = ({ submitter }) => resolve(submitter.value === "yes");
    dialog.oncancel = () => resolve(false);
  });
}
