"""The three verbs: `load` a stored result, `apply` changes to it, and `commit` them.

Every command and the review page go through these, and have no other way into a result's folder.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.pipeline.building import model_run, possible_formats, result_of
from liverflow.pipeline.choices import Choices
from liverflow.pipeline.completion import with_derived
from liverflow.pipeline.corrections import Corrector, Groups
from liverflow.pipeline.locating import find_scan
from liverflow.pipeline.options import Options
from liverflow.pipeline.segmenter import Segmenter
from liverflow.readers import Study
from liverflow.results.outlines import Outlines
from liverflow.results.record import Review, StoredOptions
from liverflow.results.result import Result
from liverflow.results.revisions import UNKNOWN_PERSON, IgnoredFilesChange, OptionsChange, Source
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region
from liverflow.store import rules
from liverflow.store.collection import Collection
from liverflow.store.contents import Contents
from liverflow.store.exports import draft_of
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.history import History
from liverflow.store.identity import identity_of
from liverflow.store.manifest import LabelMeanings
from liverflow.store.names import mask_files
from liverflow.store.objects import packed, unpacked
from liverflow.store.rows import Row
from liverflow.store.rules import NewMasks, Proposal, Verdict
from liverflow.writers.formats import FILE_NAMES

SegmenterLoader = Callable[[], Segmenter]  # loaded when it is first needed


@dataclass(frozen=True, eq=False)
class Stored:
    """A scan with its history. It is a value: each change gives another, and only `commit` writes."""

    folder: ResultFolder
    basis: str  # the state of that folder when it was loaded
    contents: Contents  # what the history was read from: that folder, or another for the same scan
    scan: Volume
    history: History
    network: SegmenterLoader
    study: Path | Study | None = None  # where the scan's maps are, if not at its own path
    is_changed: bool = False  # since it was read
    given: Mapping[str, LabelMeanings] = field(
        default_factory=dict
    )  # the user's mask in the folder, which must stay
    # What a run has just made, which need not be recalled or built again.
    _choices: Choices | None = None
    _made: Result | None = None

    def apply(self, change: Proposal, *, by: str | None = None, note: str | None = None) -> Stored:
        """`by` is the person who makes the change, and None for a program."""
        history = rules.apply(self.history, change, self.scan, by=by, note=note)
        return self if history is self.history else replace(self, history=history, is_changed=True)

    def with_options(self, options: Options) -> Stored:
        choices = Choices.of(options)
        return replace(self.apply(OptionsChange(choices.stored)), _choices=choices, _made=None)

    def with_edits(
        self,
        groups: Mapping[str, Sequence[Region]],
        *,
        by: str,
        files: tuple[str, ...] = (),
        estimated: Sequence[str] = (),
        lesions_checked: bool | None = None,
    ) -> Stored:
        """`groups` take the place of the result's own; `corrector` makes them from arrays and files.

        The groups in `estimated` are made anew from the liver, whatever they were.
        """
        if not groups and not estimated and lesions_checked is None:
            return self
        outlines = self.corrector.edited(groups)
        if estimated:
            outlines = self.corrector.estimated(outlines, estimated)
        if lesions_checked is not None:
            outlines = replace(outlines, lesions_checked=lesions_checked)
        return self.apply(NewMasks(outlines, "edited", files), by=by)

    def with_result(
        self,
        result: Result,
        *,
        by: str = UNKNOWN_PERSON,
        source: Source = "supplied",
        files: tuple[str, ...] = (),
    ) -> Stored:
        """With a result that was just made with the current options, by a model or from `by`'s mask."""
        outlines = result.outlines or Outlines(tuple(result.regions.values()))
        if result.liver.origin.is_from_mask:
            merged = self.corrector.supplied(outlines, is_held=self.is_held, is_own_file=bool(self.given))
            stored = self.apply(NewMasks(merged, source, files), by=by)
        else:
            result = replace(result, stages=result.stages and cache(result.stages))
            stored = self.apply(model_run(result, outlines, self.options.formats))
        if result.review and result.review.verdict != "skipped":
            stored = stored.apply(Verdict(result.review.verdict), by=result.review.reviewer)
        return replace(stored, _made=replace(result, outlines=outlines))

    @cached_property
    def choices(self) -> Choices:
        if self._choices and self._choices.stored == self.history.options:
            return self._choices
        options = self.history.options or StoredOptions(formats=("nifti",))
        return Choices.recalled(options, self.contents, self.scan.source.path)

    @property
    def options(self) -> Options:
        return self.choices.options

    @cached_property
    def outlines(self) -> Outlines | None:
        """The masks that count."""
        return self.outlines_at(self.history.current)

    @cached_property
    def automatic(self) -> Outlines | None:
        """The latest that a model has found."""
        return self.outlines_at(next((run.brought for run in self.history.model_runs if run.brought), None))

    def outlines_at(self, digest: str | None) -> Outlines | None:
        return None if digest is None else unpacked(self.history, digest, self.scan)

    def require_outlines(self) -> Outlines:
        if self.outlines is None:
            raise InputError(
                f"{self.folder.path}: holds no mask; make the result again with the format nifti"
            )
        return self.outlines

    @property
    def corrector(self) -> Corrector:
        return Corrector(self.scan, self.outlines, self.automatic, self.options, self.network)

    @cached_property
    def review(self) -> Review | None:
        return rules.standing_review(self.history)

    @property
    def is_held(self) -> bool:
        return rules.is_held(self.history)

    @cached_property
    def made(self) -> Result | None:
        """The result that a run has just made, if that is what the history stands for."""
        made = self._made
        if made is None or made.outlines is None or _verdict(made.review) != _verdict(self.review):
            return None
        return made if packed(made.outlines, self.scan).digest == self.history.current else None

    @cached_property
    def result(self) -> Result:
        result = self.made or result_of(
            self.history, self.require_outlines(), self.scan, self.options, self.study, self.network
        )
        if lost := self.choices.lost:
            message = f"Not measured again, as the file has moved or changed: {', '.join(lost)}."
            result = result.with_findings(Finding("image_moved", message))
        return replace(result, review=self.review, history=self.history.revisions)


def _verdict(review: Review | None) -> str | None:
    return review.verdict if review and review.verdict != "skipped" else None


def load(
    folder: ResultFolder,
    scan: Volume | None = None,
    *,
    contents: Contents | None = None,
    network: SegmenterLoader | None = None,
    study: Path | Study | None = None,
    given: Mapping[str, LabelMeanings] | None = None,
) -> Stored:
    """A folder's result. A mask that was edited in place becomes a revision, unless it is among the `given`.

    `contents` is a look that the caller has already taken. It may be at another folder for the same scan,
    whose history is then to go on in this one. With a `scan`, the folder may be empty.
    """
    contents = contents or folder.look()
    scan = scan or find_scan(folder, contents=contents)
    if contents.has_result and not contents.is_of(scan):
        raise InputError(f"{contents.path}: holds the result of another scan")
    basis = (contents if contents.path == folder.path else folder.look()).state
    history = contents.history_of(scan)
    stored = Stored(
        folder, basis, contents, scan, history, network or cache(Segmenter), study, given=given or {}
    )
    return _with_edited_files(stored)


def started_anew(folder: ResultFolder, contents: Contents, scan: Volume, network: SegmenterLoader) -> Stored:
    """An empty history, to take the place of another scan's, in which no person has done anything."""
    assert not contents.deeds
    return Stored(folder, contents.state, Contents(folder.path), scan, History(identity_of(scan)), network)


def _with_edited_files(stored: Stored) -> Stored:
    contents = stored.contents
    edited = {name: group for name, group in contents.edited.items() if name not in stored.given}
    if not edited:
        return stored
    corrector, groups, changed_by = stored.corrector, Groups(), dict[str, str]()
    for name, its_group in edited.items():
        changes = corrector.read(
            contents.path / name, its_group, contents.manifest.kept.get(name, LabelMeanings())
        )
        if its_group != "liver" and "liver" in groups:
            changes.pop("liver", None)  # it was fitted to the liver as that was before
        for group, regions in changes.items():
            if group in groups and [r.checksum for r in regions] != [r.checksum for r in groups[group]]:
                raise InputError(
                    f"{contents.path}: {changed_by[group]} and {name} are both edited; move one away"
                )
            groups[group], changed_by[group] = regions, name
    files = tuple(filter(None, map(contents.checksum, edited)))
    if not groups:  # an editor has saved it again as it was
        return stored.apply(IgnoredFilesChange(files))
    return stored.with_edits(groups, by=UNKNOWN_PERSON, files=files)


def commit(stored: Stored, *, despite_unsaved: bool = False) -> tuple[Result, list[Path]]:
    """Write the new revisions, make every export anew, and bring a batch's tables up to date.

    Refuses if the folder has changed since it was loaded. Returns the result and the files written.
    """
    stored = _with_structures(stored)
    written = stored.folder.commit(drafted(stored), despite_unsaved=despite_unsaved)
    if stored.folder.home:
        collection = Collection(stored.folder.home)
        if follow_lesions(collection, collection.publish()[0], only=stored.folder.path.name):
            collection.publish()
        collection.check_tables()
    return stored.result, written


def follow_lesions(collection: Collection, rows: Sequence[Row], only: str | None = None) -> bool:
    """Compare the lesions of changed visits, or `only` one folder's. Says if the tables are then behind."""
    if not any(row.lesions for row in rows):
        return False
    from liverflow.pipeline.following import VisitRegions, compare

    def read(name: str) -> VisitRegions:
        stored = load(ResultFolder(collection.directory / name))
        return VisitRegions(stored.scan, stored.require_outlines().regions)

    return compare(collection.directory, collection.as_tabled(rows), read, only)


def drafted(stored: Stored) -> Draft:
    """The slow half of a commit, which writes nothing, so that a worker may do it."""
    stored = _with_structures(stored)
    formats = stored.options.formats
    if not stored.made:
        formats = possible_formats(stored.history, formats, stored.network)
    draft = draft_of(
        stored.result, stored.history, stored.folder, formats=formats, basis=stored.basis, kept=_kept(stored)
    )
    places = dict(stored.choices.paths)
    if stored.scan.source.path:
        places[identity_of(stored.scan).voxels] = stored.scan.source.path
    return replace(draft, places=places, context=stored.contents.manifest.context)


def _with_structures(stored: Stored) -> Stored:
    """With what new options ask for, and a finder can derive from the liver."""
    if stored.made or stored.history.options == stored.contents.history.options:
        return stored
    outlines = stored.require_outlines()
    derived = with_derived(outlines, stored.scan, stored.options.structures)
    return stored if derived is outlines else stored.apply(NewMasks(derived, "derived"))


def _kept(stored: Stored) -> dict[str, LabelMeanings]:
    """The user's own masks that stay in place of exports, for as long as they agree with the result."""
    contents, kept = stored.contents, dict(stored.given)
    if contents.path != stored.folder.path:
        return kept
    for name in {*contents.manifest.kept, *contents.edited}.difference(kept):
        reading = contents.manifest.kept.get(name, LabelMeanings())
        with suppress(InputError, KeyError):  # it is gone, or was no mask
            agrees = not stored.corrector.read(contents.path / name, mask_files()[name], reading)
            if agrees and not _hinders_sr(stored, name):
                kept[name] = reading
    return kept


def _hinders_sr(stored: Stored, name: str) -> bool:
    """An SR refers to the liver as one segment of the SEG. No file may stand in the way of a verdict."""
    if name != FILE_NAMES["seg"] or "sr" not in stored.options.formats:
        return False
    from liverflow.writers.dicom.sr import segment_numbers

    return stored.result.liver not in segment_numbers(stored.contents.path / name, stored.result)
