// Copying dropped or chosen files to the workspace. The browser streams each from the disk.

/** @import { AppPage } from "liverflow/app/scripts/page.js" */
/** @import { DroppedFile, Progress } from "liverflow/app/scripts/types.js" */
import { AUTHORIZATION, ask, messageOf } from "liverflow/review/scripts/requests.js";
import { all, byId, inputById } from "liverflow/writers/report/scripts/dom.js";
import { sum } from "liverflow/writers/report/scripts/numbers.js";

const UPLOADS_AT_ONCE = 4; // of a browser's six connections, so that the page keeps two
// Small files share a request, as each request costs more than copying a DICOM image does.
const BUNDLE = { mostBytes: 4_000_000, mostFiles: 64, mostNameCharacters: 4000 };

/**
 * @param {FileSystemEntry} entry
 * @param {AbortSignal} signal
 * @returns {Promise<DroppedFile[]>}
 */
async function filesIn(entry, signal) {
  signal.throwIfAborted();
  if (entry.isFile) {
    const fileEntry = /** @type {FileSystemFileEntry} */ (entry);
    const file = await new Promise((resolve, reject) => fileEntry.file(resolve, reject));
    return [{ name: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** @type {FileSystemEntry[]} some at a time */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map((each) => filesIn(each, signal)))));
  }
}

/** @param {DroppedFile[]} files */
function inBundles(files) {
  /** @type {DroppedFile[][]} */
  const bundles = [];
  for (const dropped of files) {
    const last = bundles.at(-1);
    if (last && fitsOneRequest([...last, dropped])) last.push(dropped);
    else bundles.push([dropped]);
  }
  return bundles;
}

/** @param {DroppedFile[]} files */
function fitsOneRequest(files) {
  return (
    files.length <= BUNDLE.mostFiles &&
    sum(files.map(({ file }) => file.size)) <= BUNDLE.mostBytes &&
    sum(files.map(({ name }) => name.length)) <= BUNDLE.mostNameCharacters
  );
}

/**
 * Unlike fetch, this tells how much has been sent.
 * @param {string} drop
 * @param {DroppedFile[]} bundle
 * @param {AbortSignal} signal
 * @param {(moreBytes: number) => void} onProgress
 * @returns {Promise<void>}
 */
function upload(drop, bundle, signal, onProgress) {
  const query = new URLSearchParams({ drop });
  for (const { name, file } of bundle) {
    query.append("name", name);
    query.append("size", String(file.size));
  }
  const named = bundle.length > 1 ? `${bundle[0].name}, or a file beside it,` : bundle[0].name;
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    let sentBytes = 0;
    signal.addEventListener("abort", abort);
    request.upload.onprogress = ({ loaded }) => {
      onProgress(loaded - sentBytes);
      sentBytes = loaded;
    };
    request.onloadend = () => {
      signal.removeEventListener("abort", abort);
      const unexplained = `${named} could not be copied. Check that it can be read, and that liverflow still runs.`;
      if (request.status === 204) resolve();
      else reject(new Error(request.response?.error ?? unexplained));
    };
    request.open("PUT", `file?${query}`);
    request.responseType = "json";
    request.setRequestHeader("Authorization", AUTHORIZATION);
    request.send(new Blob(bundle.map(({ file }) => file)));
  });
}

export class Dropping {
  /** @type {Progress | null} */
  progress = null;
  lastDrop = Promise.resolve();
  stop = new AbortController();

  /** @param {AppPage} page */
  constructor(page) {
    this.page = page;
    for (const id of ["folder", "files"]) {
      const input = inputById(id);
      input.onchange = () => this.takeChosen(input);
      for (const button of all(`[data-choose=${id}]`, HTMLElement)) button.onclick = () => byId(id).click();
    }
    addEventListener("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.add("receiving");
    });
    addEventListener("dragleave", ({ relatedTarget }) => {
      if (!relatedTarget) document.body.classList.remove("receiving");
    });
    addEventListener("drop", (event) => this.takeDropped(event));
    addEventListener("beforeunload", (event) => {
      if (this.progress) event.preventDefault();
    });
  }

  /** @param {HTMLInputElement} input */
  takeChosen(input) {
    const files = [...(input.files ?? [])].map((file) => ({
      name: file.webkitRelativePath || file.name,
      file,
    }));
    input.value = "";
    this.add(async () => files);
  }

  /** @param {DragEvent} event */
  takeDropped(event) {
    document.body.classList.remove("receiving");
    const items = [...(event.dataTransfer?.items ?? [])].filter(({ kind }) => kind === "file");
    if (!items.length) return;
    event.preventDefault();
    // The items can be read only during the event.
    const dropped = items.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
    this.add(async (signal) => {
      const lists = dropped.map(async ({ entry, file }) => {
        if (entry?.isDirectory) return filesIn(entry, signal);
        return file ? [{ name: file.name, file }] : [];
      });
      return (await Promise.all(lists)).flat();
    });
  }

  /**
   * Drops are copied one after another.
   * @param {(signal: AbortSignal) => Promise<DroppedFile[]>} listFiles
   */
  add(listFiles) {
    const { signal } = this.stop;
    this.page.refuse("");
    this.lastDrop = this.lastDrop.then(async () => {
      this.report({ words: "Listing the files" });
      try {
        this.page.expect(await this.copy(await listFiles(signal), signal));
      } catch (error) {
        if (!signal.aborted) this.page.refuse(`Nothing was added. ${messageOf(error)}`);
      }
      this.report(null);
    });
  }

  cancel() {
    this.stop.abort();
    this.stop = new AbortController();
  }

  /** @param {Progress | null} progress */
  report(progress) {
    this.progress = progress;
    this.page.showActivity();
  }

  /**
   * Returns the drop's name in the workspace.
   * @param {DroppedFile[]} files
   * @param {AbortSignal} cancelled
   */
  async copy(files, cancelled) {
    const total = sum(files.map(({ file }) => file.size));
    const drop = await ask("begin_drop", { files: files.length, bytes: total });
    const failed = new AbortController();
    const signal = AbortSignal.any([cancelled, failed.signal]);
    const waiting = inBundles(files).values(); // shared, so that each is taken once
    let done = 0;
    const copyMore = async () => {
      for (const bundle of waiting) {
        signal.throwIfAborted();
        await upload(drop, bundle, signal, (moreBytes) => {
          done += moreBytes;
          if (!signal.aborted) this.report({ words: "Copying", done, total });
        });
      }
    };
    try {
      await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, copyMore));
      return await ask("finish_drop", { drop });
    } catch (error) {
      failed.abort();
      await ask("cancel_drop", { drop }).catch(() => null); // the next start clears it away
      throw error;
    }
  }
}
