"""One result while it is open: its masks, their unsaved edits, and the way back into the store."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from threading import RLock

import numpy as np

from liverflow.anatomy.structures import LIVER, finder_of
from liverflow.errors import ChangedError, InputError
from liverflow.imaging.grid import Orientation, bounding_box, to_ras
from liverflow.imaging.volume import Array, Volume
from liverflow.pipeline.segmenter import Segmenter
from liverflow.pipeline.stored import find_scan, give_verdict, read_masks, save_correction
from liverflow.readers.masks import read_mask
from liverflow.review.editor import Editor, Proposal
from liverflow.review.history import Edit, History, Patch, difference
from liverflow.review.strokes import Stroke
from liverflow.segmentation.regions import LabelMap, Origin, Region, paint
from liverflow.store.folder import ResultFolder
from liverflow.system.files import checksum, digest
from liverflow.writers.report.view import View
from liverflow.writers.report.viewer import greys

Network = Callable[[], Segmenter]  # loaded when it is first needed


class Case:
    """The disk is the truth: `revision` stands for the saved masks and the draft as they lie there.

    A change names the revision that its author saw, and is refused if there is another by then.
    """

    def __init__(self, folder: ResultFolder, scans: Path | None, network: Network) -> None:
        self.folder, self._network = folder, cache(lambda: network().remembering())
        self.scan = find_scan(folder, scans)
        self._orientation = Orientation.of(self.scan.affine)
        self._lock = RLock()
        self._draft: bytes | None = None
        self.revision = self._basis = ""
        with self.current():
            self.view = View.whole(self.scan, self.history.cropped, ())
        self.greys = greys(self.view, slice(None)).tobytes()
        # A save finds these organs anew, and can then use the same run of the network.
        asked = set(self.contents.record["options"].get("structures", ())) - self.contents.users_groups
        organs = [name for name in asked if not finder_of(name)]
        self._editor = Editor(to_ras(self.scan), partial(_probability, self.scan, organs, self._network))

    def prepare(self) -> None:
        """The slow part of the first pour."""
        self._editor.landscape("liver", self.history.layers["liver"] != 0)

    @contextmanager
    def current(self, revision: str | None = None) -> Iterator[None]:
        """Hold the case as its folder is now."""
        with self._lock:
            self._look()
            if revision not in (None, self.revision):
                raise ChangedError(
                    "This result has changed in another tab or program. It is shown as it is now."
                )
            yield

    def _look(self) -> None:
        self.contents, draft = self.folder.look(), self.folder.load_unsaved()
        if (self.contents.mask_checksum, draft) == (self._basis, self._draft):
            return
        if self.contents.record and not self.contents.is_of(self.scan):
            raise ChangedError("This folder now holds the result of another scan. Reload the page.")
        masks = read_masks(self.folder, self.scan)
        if "remnant" not in self.contents.users_groups:  # it follows from the segments
            masks.pop("remnant", None)
        history = History({name: self._orientation.apply(labels) for name, labels in masks.items()})
        try:
            self.rebased = draft is not None and history.replay(draft) != self.contents.mask_checksum
        except InputError as error:
            raise InputError(f"{self.folder.unsaved_path}: {error}; move that file away to go on") from error
        self.history, self._basis = history, self.contents.mask_checksum
        self._remember(draft)

    def _remember(self, draft: bytes | None) -> None:
        self._draft, self.revision = draft, digest([self._basis, draft and checksum(draft)])

    def _kept(self, patches: Sequence[Patch]) -> Sequence[Patch]:
        """Write the draft before the page hears of the edit."""
        draft = self.history.draft(self._basis)
        try:
            self.folder.replace_unsaved(self._draft, draft)
        except BaseException:
            self._basis = ""  # so that the next look goes back to the disk
            raise
        self._remember(draft)
        return patches

    def propose(self, stroke: Stroke) -> Proposal:
        return self._editor.propose(self.history, self.revision, stroke)

    def add(self, edit: Edit) -> Sequence[Patch]:
        return self._kept(self.history.add(edit)) if edit.patches else []

    def undo(self) -> Sequence[Patch]:
        return self._kept(self.history.undo())

    def redo(self) -> Sequence[Patch]:
        return self._kept(self.history.redo())

    def discard(self) -> Sequence[Patch]:
        """Undo every edit. They can be redone while the case stays open."""
        return self._kept([each for _ in list(self.history.done) for each in self.history.undo()])

    @property
    def automatic_path(self) -> Path | None:
        name = self.contents.record.get("automatic", {}).get("file")
        return self.folder.path / name if name in self.contents.names else None

    def restore_automatic(self) -> Sequence[Patch]:
        if not self.automatic_path:
            raise InputError("This folder keeps no automatic mask.")
        liver = np.zeros(self.scan.shape, bool)
        for part in read_mask(self.automatic_path, self.scan):
            liver[part.voxels.box] |= part.voxels.cropped
        return self.add(self._editor.replaced(self.history, self._orientation.apply(liver)))

    def estimate_segments(self) -> Sequence[Patch]:
        scan, liver = self.view.image, self.history.layers["liver"] != 0
        if not liver.any():
            raise InputError("There is no liver to divide.")
        region = Region(LIVER, LabelMap(liver, scan.affine), "ok", Origin("edited"))
        found = resolve_name(finder_of("segments") or "")(scan, region)
        segments = paint(((r.values[0], r) for r in found if r.structure.role == "segment"), scan.shape)
        box = bounding_box(liver)
        return self.add(Edit(difference("segments", box, self.history.layer("segments")[box], segments[box])))

    @property
    def has_estimated_segments(self) -> bool:
        own = "segments" in self.contents.users_groups or any(edit.pin for edit in self.history.done)
        return not own and bool(np.any(self.history.layers.get("segments", 0)))

    def save(self, reviewer: str | None = None, note: str | None = None) -> None:
        """With a `reviewer`, the outline is also accepted."""
        done, layers = self.history.done, self.history.layers
        if not layers["liver"].any():
            raise InputError("The liver's mask is empty. Reject the result, or undo.")
        touched = {each["layer"] for edit in done for each in edit.patches}
        estimated = ["segments"] if self.has_estimated_segments else []  # made anew for the saved liver
        save_correction(
            self.folder,
            self.scan,
            {name: self._orientation.undo(layers[name]) for name in touched.difference(estimated)},
            expected=self._basis,
            structures=estimated,
            reviewer=reviewer,
            note=note,
            segmenter=self._network(),
        )
        self.folder.replace_unsaved(self._draft, None)
        self._basis = ""
        self._look()

    def judge(self, verdict: str | None, reviewer: str, note: str | None) -> None:
        """Accepting saves the edits. Any other verdict is on the saved mask, and leaves them unsaved."""
        if verdict == "accepted" and self.history.done:
            self.save(reviewer, note)
            return
        give_verdict(self.folder, verdict, reviewer=reviewer, note=note, expected=self._basis, scan=self.scan)
        self._look()


def _probability(scan: Volume, organs: Sequence[str], network: Network) -> Array | None:
    find = network().outline(scan, organs).find_probability
    return Orientation.of(scan.affine).apply(find()) if find else None
