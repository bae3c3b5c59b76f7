// What is wrong with the text of a page as it is laid out: broken words, clipped words, overlapping words.
() => {
  const [faults, words] = [[], []];
  const nodes = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode()) {
    const node = nodes.currentNode;
    const parent = node.parentElement;
    if (parent.closest("script, style, option, title") || !parent.checkVisibility()) continue;
    for (const { 0: word, index } of node.data.matchAll(/[\p{L}\p{N}]+(?:[.,]\d+(?![.\d]))?/gu)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      const boxes = [...range.getClientRects()].filter((box) => box.width);
      if (boxes.some((box) => Math.abs(box.top - boxes[0].top) > 2)) faults.push(`broken: ${word}`);
      else if (boxes.length) words.push({ word, parent, box: range.getBoundingClientRect() });
    }
  }
  for (const { word, parent, box } of words) {
    const frames = [{ left: 0, right: document.documentElement.clientWidth, top: -Infinity, bottom: Infinity }];
    for (let above = parent; above !== document.body; above = above.parentElement) {
      if (getComputedStyle(above).overflow !== "visible" || above.matches("td, th, li, figure")) frames.push(above.getBoundingClientRect());
    }
    const sticksOut = (frame) => box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 3 || box.bottom > frame.bottom + 3;
    if (frames.some(sticksOut)) faults.push(`clipped: ${word}`);
  }
  words.sort((one, other) => one.box.top - other.box.top);
  words.forEach(({ word, box, parent }, place) => {
    for (let next = place + 1; words[next]?.box.top < box.bottom - box.height / 4; next++) {
      const other = words[next];
      const room = parent.matches("text") && other.parent !== parent ? 2 : -1; // ticks must not even touch
      if (other.box.left < box.right + room && box.left < other.box.right + room) faults.push(`overlapping: ${word}, ${other.word}`);
    }
  });
  if (document.documentElement.scrollWidth > innerWidth) faults.push("clipped: the page is wider than the window");
  return faults;
}
