// Copying dropped or chosen files to the workspace. The browser streams each from the disk.

const UPLOADS_AT_ONCE = 4; // of a browser's six connections, so that the page keeps two

// Gives { name, file } for each file in an entry, where the name is its path within the drop.
async function filesIn(entry, signal) {
  signal.throwIfAborted();
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const [reader, found] = [entry.createReader(), []];
  for (;;) {
    const entries = await new Promise((...ends) => reader.readEntries(...ends)); // some at a time
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map((each) => filesIn(each, signal)))));
  }
}

// Unlike fetch, this tells how much has been sent.
function upload(drop, { name, file }, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    signal.addEventListener("abort", abort);
    request.upload.onprogress = ({ loaded }) => onProgress(loaded);
    request.onloadend = () => {
      signal.removeEventListener("abort", abort);
      if (request.status === 204) resolve();
      else reject(new Error(request.response?.error ?? `${name} could not be copied. Check that it can be read, and that liverflow still runs.`));
    };
    request.open("PUT", `file?${new URLSearchParams({ drop, name })}`);
    request.responseType = "json";
    request.setRequestHeader("Authorization", `Bearer ${TOKEN}`);
    request.send(file);
  });
}

class Dropping {
  constructor(page) {
    Object.assign(this, { page, progress: null, turn: Promise.resolve(), stop: new AbortController() });
    for (const button of document.querySelectorAll("[data-choose]")) button.onclick = () => byId(button.dataset.choose).click();
    for (const input of [byId("folder"), byId("files")]) {
      input.onchange = () => {
        const files = [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
        input.value = "";
        this.add(() => files);
      };
    }
    addEventListener("dragover", (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.add("receiving");
    });
    addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || document.body.classList.remove("receiving"));
    addEventListener("drop", (event) => this.drop(event));
    addEventListener("beforeunload", (event) => this.progress && event.preventDefault());
  }

  drop(event) {
    document.body.classList.remove("receiving");
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    if (!items.length) return;
    event.preventDefault();
    const dropped = items.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() })); // only now can they be read
    const listed = ({ entry, file }, signal) => (entry?.isDirectory ? filesIn(entry, signal) : [{ name: file.name, file }]);
    this.add(async (signal) => (await Promise.all(dropped.map((each) => listed(each, signal)))).flat());
  }

  // Drops are copied one after another.
  add(listFiles) {
    const { signal } = this.stop;
    this.page.refuse("");
    this.turn = this.turn.then(async () => {
      this.report("Listing the files");
      try {
        this.page.expect(await this.copy(await listFiles(signal), signal));
      } catch (error) {
        if (!signal.aborted) this.page.refuse(`Nothing was added. ${error.message}`);
      }
      this.report(null);
    });
  }

  cancel() {
    this.stop.abort();
    this.stop = new AbortController();
  }

  report(words, done, total) {
    this.progress = words && { words, done, total };
    this.page.showActivity();
  }

  // Returns the drop's name in the workspace.
  async copy(files, cancelled) {
    const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
    const drop = await ask("begin_drop", { files: files.length, bytes });
    const failed = new AbortController();
    const signal = AbortSignal.any([cancelled, failed.signal]);
    let [next, copied] = [0, 0];
    const copyMore = async () => {
      while (next < files.length) {
        signal.throwIfAborted();
        let before = 0;
        await upload(drop, files[next++], signal, (sent) => {
          [copied, before] = [copied + sent - before, sent];
          if (!signal.aborted) this.report("Copying", copied, bytes);
        });
      }
    };
    try {
      await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, copyMore));
      return await ask("finish_drop", { drop });
    } catch (error) {
      failed.abort();
      await ask("cancel_drop", { drop }).catch(() => {}); // the next start clears it away
      throw error;
    }
  }
}
