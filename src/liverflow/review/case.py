"""One result while it is open: its masks, their unsaved edits, and the way back into the store."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from threading import RLock
from typing import Any

import numpy as np
from msgspec import structs

from liverflow.anatomy.operations import check_resection
from liverflow.anatomy.structures import LIVER, finder_of
from liverflow.errors import ChangedError, InputError, OutdatedTableError
from liverflow.imaging.grid import Orientation, bounding_box, to_ras
from liverflow.imaging.volume import Array, Volume
from liverflow.pipeline.corrections import layer_of
from liverflow.pipeline.decisions import restored
from liverflow.pipeline.locating import find_scan
from liverflow.pipeline.stored import SegmenterLoader, Stored, commit, load
from liverflow.results.outlines import Outlines
from liverflow.results.record import StoredOptions
from liverflow.results.revisions import MasksChange, NoteChange, OptionsChange
from liverflow.review.editor import Editor, Proposal
from liverflow.review.history import Edit, History, Patch, difference
from liverflow.review.lesion_editor import LesionEditor, lesion_finder
from liverflow.review.lesion_history import on_grid_of
from liverflow.review.strokes import TARGETS, Stroke
from liverflow.segmentation.regions import LabelMap, Origin, Region, paint
from liverflow.store.folder import ResultFolder
from liverflow.store.rules import Verdict
from liverflow.system.files import checksum, digest
from liverflow.writers.report.view import View
from liverflow.writers.report.viewer import greys

_SLICES_AT_ONCE = 8
_VERDICTS = {"accepted": Verdict("accepted"), "rejected": Verdict("rejected"), None: Verdict("withdrawn")}


class Case:
    """The disk is the truth: `revision` stands for the stored history and the draft as they lie there.

    A change names the revision that its author saw, and is refused if there is another by then.
    """

    def __init__(self, folder: ResultFolder, scans: Path | None, network: SegmenterLoader) -> None:
        self.folder, self._network = folder, cache(lambda: network().remembering())
        self.scan = find_scan(folder, scans)
        self._orientation = Orientation.of(self.scan.affine)
        self._grid, self._lock = to_ras(self.scan), RLock()
        self._draft: bytes | None = None
        self.revision = self._state = self._basis = ""
        with self.current():
            self.view = View.whole(self.scan, self.history.cropped, ())
        self._editor = Editor(
            self._grid,
            partial(_probability, self.scan, self._network),
            LesionEditor(self._grid, self._may_use_lesion_model),
        )

    def _may_use_lesion_model(self) -> bool:
        """Not unasked where it would put its terms on a result whose own model has others."""
        automatic = self.stored.automatic
        model = automatic.liver.origin.model if automatic else None
        has_used_it = any(lesion.origin.model for lesion in self.history.lesions.values())
        return has_used_it or not model or model.licence == lesion_finder().model.licence

    def greys(self) -> Iterator[bytes]:
        """Some slices at a time, so that they are never all in memory."""
        for first in range(0, self.view.image.shape[2], _SLICES_AT_ONCE):
            yield greys(self.view, slice(first, first + _SLICES_AT_ONCE)).tobytes()

    def prepare(self) -> None:
        """The slow part of the first pour."""
        self._editor.coarse_scan("liver", self.history.layers["liver"] != 0)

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
        contents, draft = self.folder.look(), self.folder.load_unsaved()
        if (contents.state, draft) == (self._state, self._draft):
            self.contents = contents
            return
        contents.require_result()
        if not contents.is_of(self.scan):
            raise ChangedError("This folder now holds the result of another scan. Reload the page.")
        self.contents, self.stored = (
            contents,
            load(self.folder, self.scan, contents=contents, network=self._network),
        )
        if (contents.masks_state, draft) != (self._basis, self._draft) or not self._state:
            outlines = self.stored.require_outlines()
            lesions = [on_grid_of(self._grid, lesion) for lesion in self.stored.corrector.now("lesion")]
            history = History(
                self._layers_of(outlines), self._grid, lesions, is_checked=outlines.are_lesions_checked
            )
            try:
                self.rebased = draft is not None and history.replay(draft) != contents.masks_state
            except InputError as error:
                raise InputError(
                    f"{self.folder.unsaved_path}: {error}; move that file away to go on"
                ) from error
            self.history = history
        self._state, self._basis = contents.state, contents.masks_state
        self._remember(draft)

    def _layers_of(self, outlines: Outlines) -> dict[str, Array]:
        """Lesions have no layer. Nor do a user's own labels and territories, which follow the liver."""
        groups = {group: regions for group, regions in outlines.groups.items() if regions[0].structure.group}
        groups = {group: regions for group, regions in groups.items() if not _are_one_by_one(regions)}
        return {
            group: self._orientation.apply(layer_of(regions, self.scan)) for group, regions in groups.items()
        }

    def _remember(self, draft: bytes | None) -> None:
        self._draft, self.revision = draft, digest([self._state, draft and checksum(draft)])

    def _kept(self, patches: Sequence[Patch]) -> Sequence[Patch]:
        """Write the draft before the page hears of the edit."""
        draft = self.history.draft(self._basis)
        try:
            self.folder.replace_unsaved(self._draft, draft)
        except BaseException:
            self._state = ""  # so that the next look goes back to the disk
            raise
        self._remember(draft)
        return patches

    @property
    def targets(self) -> list[str]:
        """What may be drawn. One colour cannot tell several territories apart."""
        if self.scan.is_slice:
            return ["liver"]
        territories = self.stored.require_outlines().groups.get("territory", [])
        return [name for name in TARGETS if name != "territory" or len(territories) < 2]

    def propose(self, stroke: Stroke) -> Proposal:
        if stroke.target not in self.targets:
            raise InputError(f"The {stroke.target} cannot be drawn on this result.")
        return self._editor.propose(self.history, self.revision, stroke)

    def add(self, edit: Edit) -> Sequence[Patch]:
        return [] if edit.is_empty else self._kept(self.history.add(edit))

    def decide(self, sent: Mapping[str, Any]) -> Sequence[Patch]:
        if self.scan.is_slice:
            raise InputError("A single slice has no lesions.")
        return self.add(self._editor.lesions.decision(self.history, sent))

    def undo(self) -> Sequence[Patch]:
        return self._kept(self.history.undo())

    def redo(self) -> Sequence[Patch]:
        return self._kept(self.history.redo())

    def discard(self) -> Sequence[Patch]:
        """Undo every edit. They can be redone while the case stays open."""
        return self._kept([each for _ in list(self.history.done) for each in self.history.undo()])

    @property
    def can_restore(self) -> bool:
        """Whether a person has changed the masks, and the history has automatic ones that differ."""
        history = self.stored.history
        if all(change.source in ("model", "derived") for change in history.changes(MasksChange)):
            return False
        runs = history.model_runs
        return any(run.brought for run in runs) and runs[0].brought != history.current

    def restore_automatic(self) -> Sequence[Patch]:
        """Every structure that the model found. Those that only a person has drawn stay whole."""
        if not (automatic := self.stored.automatic):
            raise InputError("This folder keeps no automatic mask.")
        layers = self._layers_of(automatic)
        if "segments" in self.history.layers and "segments" not in layers:
            layers["segments"] = self._estimate(layers["liver"] != 0)
        whole = tuple(slice(0, size) for size in self.view.image.shape)
        changes = (
            difference(name, whole, self.history.layer(name), labels) for name, labels in layers.items()
        )
        return self.add(
            Edit([patch for patches in changes for patch in patches], restores="segments" in layers)
        )

    def estimate_segments(self) -> Sequence[Patch]:
        if not (liver := self.history.layers["liver"] != 0).any():
            raise InputError("There is no liver to divide.")
        box = bounding_box(liver)
        return self.add(
            Edit(difference("segments", box, self.history.layer("segments")[box], self._estimate(liver)[box]))
        )

    def _estimate(self, liver: Array) -> Array:
        scan = self.view.image
        region = Region(LIVER, LabelMap(liver, scan.affine), "ok", Origin("edited"))
        found = resolve_name(finder_of("segments") or "")(scan, region) if liver.any() else []
        return paint(((r.values[0], r) for r in found if r.structure.role == "segment"), scan.shape)

    @property
    def _saved_segments(self) -> Origin | None:
        segments = self.stored.require_outlines().groups.get("segments")
        return segments[0].origin if segments else None

    @property
    def has_estimated_segments(self) -> bool:
        saved = self._saved_segments
        return bool(np.any(self.history.layers.get("segments", 0))) and (saved is None or saved.is_estimate)

    @property
    def _segments_follow_liver(self) -> bool:
        """Whether no person has had a hand in them, so that they are estimated anew for the saved liver."""
        for edit in reversed(self.history.done):
            if edit.pin or edit.restores:
                return edit.restores
        return self._saved_segments is None or self._saved_segments.kind == "model"

    @property
    def options(self) -> StoredOptions:
        return self.stored.history.options or StoredOptions(formats=("nifti",))

    def save(self, reviewer: str, resect: Sequence[int] | None = None) -> None:
        """`resect` is the operation that the page shows, if the reviewer has chosen one or none."""
        self._commit(self._with_edits(reviewer, resect), saves_edits=True)

    def judge(
        self, verdict: str | None, reviewer: str, note: str | None, resect: Sequence[int] | None = None
    ) -> None:
        """Accepting saves the edits. Anything else is of the saved masks, and leaves the edits unsaved."""
        if verdict == "skipped":
            return self._commit(self.stored.apply(NoteChange(is_skip=True), by=reviewer, note=note))
        if not isinstance(verdict, str | None) or verdict not in _VERDICTS:
            raise InputError(f"unknown verdict {verdict!r}: choose from accepted, rejected, skipped")
        stored = self._with_edits(reviewer, resect) if verdict == "accepted" else self.stored
        self._commit(
            stored.apply(_VERDICTS[verdict], by=reviewer, note=note), saves_edits=verdict == "accepted"
        )

    def add_note(self, reviewer: str, note: str) -> None:
        self._commit(self.stored.apply(NoteChange(), by=reviewer, note=note))

    def bring_back(self, number: int, reviewer: str) -> None:
        if self.history.done:
            raise InputError("Save or discard your edits first.")
        self._commit(restored(self.stored, number, by=reviewer))

    def change_options(self, options: StoredOptions, reviewer: str) -> None:
        if self.history.done:
            raise InputError("Save or discard your edits first.")
        self._commit(self.stored.apply(OptionsChange(options), by=reviewer))

    def _with_edits(self, reviewer: str, resect: Sequence[int] | None) -> Stored:
        stored, options, layers = self.stored, self.options, self.history.layers
        touched = {each["layer"] for edit in self.history.done for each in edit.patches}
        drawn = {name: self._orientation.undo(layers[name]) for name in touched}
        is_estimated = "segments" in drawn and self._segments_follow_liver
        if is_estimated:
            del drawn["segments"]
        groups = stored.corrector.drawn(drawn, from_estimate=True)
        history, checked = self.history, None
        if history.lesions is not history.saved_lesions:
            groups["lesion"] = [
                on_grid_of(self.scan, lesion) for _, lesion in sorted(history.lesions.items())
            ]
        if "lesion" in groups or any(edit.checked is not None for edit in history.done):
            checked = history.is_checked and all(
                each.standing != "candidate" for each in history.lesions.values()
            )
        estimated = ["segments"] if is_estimated else []
        stored = stored.with_edits(groups, by=reviewer, estimated=estimated, lesions_checked=checked)
        if resect is not None and (chosen := check_resection(resect or None)) != options.resect:
            stored = stored.apply(OptionsChange(structs.replace(options, resect=chosen)), by=reviewer)
        return stored

    def _commit(self, stored: Stored, *, saves_edits: bool = False) -> None:
        if stored.is_changed:
            with suppress(OutdatedTableError):  # the page says so, and `keeping_tables_current` mends it
                commit(stored, despite_unsaved=True)
        if saves_edits and self._draft is not None:
            self.folder.replace_unsaved(self._draft, None)
        self._look()


def _are_one_by_one(regions: Sequence[Region]) -> bool:
    return regions[0].structure.role == "lesion" or regions[0].number is not None


def _probability(scan: Volume, network: SegmenterLoader) -> Array | None:
    find = network().outline(scan).find_probability
    return Orientation.of(scan.affine).apply(find()) if find else None
