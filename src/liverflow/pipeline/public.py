"""What a user's program calls: the results that it gets can also save and convert themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

from liverflow.errors import ChangedError, InputError
from liverflow.imaging.volume import Volume
from liverflow.pipeline import folders, segmenter, stored
from liverflow.pipeline.decisions import revisions_in, with_lesions_decided
from liverflow.pipeline.locating import find_scan
from liverflow.pipeline.options import Keywords, Options
from liverflow.pipeline.series import offer_of
from liverflow.pipeline.supplied import run_supplied
from liverflow.readers import read, read_ahead
from liverflow.results import result as values
from liverflow.results.revisions import Revision
from liverflow.segmentation.regions import by_group, paint
from liverflow.store.folder import ResultFolder
from liverflow.store.history import History
from liverflow.store.rules import Verdict
from liverflow.writers.formats import DEFAULT_FORMATS, check_formats

Folder = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Result(values.Result):
    """A scan, its regions and its maps. Status, mask, volume and findings are the liver's."""

    # What a save needs besides the result itself.
    _options: Options = field(default_factory=Options, repr=False)
    _history: History | None = field(default=None, repr=False)  # of a result that was loaded

    def save(
        self, directory: Folder, *, formats: str | Iterable[str] = DEFAULT_FORMATS, identify: bool = False
    ) -> list[Path]:
        """Add the result to the history in `directory`, and write `formats`; return the files written."""
        options = replace(self._options, formats=check_formats(formats), identify=identify)
        if self._history:
            return folders.save_copy(self.scan, self._history, Path(directory), options)
        return folders.save(self, Path(directory), options)[1]

    def to_nibabel(self, structure: str = "liver") -> Any:
        """A structure's mask, or the labels of a group such as "segments", as a NIfTI image."""
        from liverflow.writers.memory import as_nibabel

        return as_nibabel(self._labels(structure))

    def to_sitk(self, structure: str = "liver") -> Any:
        """As `to_nibabel`, for SimpleITK."""
        from liverflow.writers.memory import as_simpleitk

        return as_simpleitk(self._labels(structure))

    def _labels(self, name: str) -> Volume:
        numbered = [(1, self.regions[name])] if name in self.regions else by_group(self.found).get(name)
        if numbered is None:
            raise InputError(f"this result has no {name!r}: choose from {', '.join(self.regions)}")
        return self.scan.with_array(paint(numbered, self.scan.shape))


@dataclass(frozen=True, eq=False)
class SliceResult(values.SliceResult, Result):
    """The result of a single slice: an outline and an area, never a volume."""


def _public(result: values.Result, options: Options, history: History | None = None) -> Result:
    kind = SliceResult if isinstance(result, values.SliceResult) else Result
    own = {each.name: getattr(result, each.name) for each in fields(result)}
    return kind(**own, _options=options, _history=history)


class Segmenter(segmenter.Segmenter):
    """A loaded model, for segmenting many scans."""

    def segment(self, scan: object, **choices: Unpack[Keywords]) -> Result:
        """Segment a path, a `Volume`, or a nibabel or SimpleITK image.

        Height and weight override the header's. `fat_fraction` is True to find the image pair in the
        study, or names it: `{"in_phase": ..., "opposed_phase": ...}` or `{"water": ..., "fat": ...}`.
        """
        options = Options.of(choices)
        return _public(self.run(offer_of(scan, options.series), options), options)


def segment(
    scan: object,
    *,
    method: str | None = None,
    model: str | PathLike[str] | None = None,
    threads: int | None = None,
    settings: str | None = None,
    **choices: Unpack[Keywords],
) -> Result:
    """Segment one scan, as `Segmenter.segment` does. For several, keep a `Segmenter`."""
    scan = read_ahead(scan, threads)
    return Segmenter(method=method, model=model, threads=threads, settings=settings).segment(scan, **choices)


def measure(
    scan: object,
    mask: object,
    *,
    labels: Iterable[int] | None = None,
    roles: Mapping[int, str] | None = None,
    reviewed_by: str | None = None,
    threads: int | None = None,
    **choices: Unpack[Keywords],
) -> Result:
    """Check and measure a mask that the user supplies: a file, an image, or an array on the scan's grid.

    The liver is all of the mask's labels together, or those in `labels`. `roles` says what else a label is.
    `reviewed_by` accepts the outline on that person's word.
    """
    chosen = None if labels is None else tuple(labels)
    options = Options.of({**choices, "labels": chosen, "roles": roles, "reviewed_by": reviewed_by})
    volume = folders.scan_for(scan, mask, options.series)
    return _public(run_supplied(volume, mask, options, threads=threads), options)


def load(folder: Folder, *, scan: object = None) -> Result:
    """The result in `folder`. If its scan has moved, give it, or a folder above it, as `scan`."""
    loaded = _load(folder, scan)
    return _public(loaded.result, loaded.options, loaded.history)


def accept(
    folder: Folder, *, by: str, note: str = "", revision: int | None = None, scan: object = None
) -> Result:
    """Accept the result's masks in the name of `by`.

    `revision` is the number of the latest one when they looked. If there is a later one, it is refused.
    """
    return _judge(folder, "accepted", by, note, revision, scan)


def reject(
    folder: Folder, *, by: str, note: str = "", revision: int | None = None, scan: object = None
) -> Result:
    """As `accept`. The result then has no figure, until a person accepts it or withdraws the verdict."""
    return _judge(folder, "rejected", by, note, revision, scan)


def decide_lesions(
    folder: Folder,
    *,
    by: str,
    confirm: Iterable[int] = (),
    dismiss: Iterable[int] = (),
    revision: int | None = None,
    scan: object = None,
) -> Result:
    """Confirm or dismiss lesions, by their numbers, in the name of `by`. `revision` is as for `accept`."""
    loaded = _as_seen(folder, by, revision, scan)
    loaded.contents.check(())
    decided = with_lesions_decided(loaded, list(confirm), list(dismiss), by=by.strip())
    return _public(stored.commit(decided)[0], decided.options, decided.history)


def history(folder: Folder) -> list[Revision]:
    """Who did what to the result in `folder`, oldest first."""
    return list(revisions_in(ResultFolder(Path(folder)).look()))


def _judge(
    folder: Folder,
    verdict: Literal["accepted", "rejected"],
    by: str,
    note: str,
    revision: int | None,
    scan: object,
) -> Result:
    loaded = _as_seen(folder, by, revision, scan)
    if verdict == "accepted":
        loaded.contents.check(())  # it would be unclear whether unsaved edits are accepted too
    judged = loaded.apply(Verdict(verdict), by=by.strip(), note=(note or "").strip() or None)
    result, _ = stored.commit(judged, despite_unsaved=True)
    return _public(result, judged.options, judged.history)


def _as_seen(folder: Folder, by: str, revision: int | None, scan: object) -> stored.Stored:
    """The result on which a person decides."""
    if not isinstance(by, str) or not by.strip():
        raise InputError("a verdict needs the reviewer's name, as in by='A. Reader'")
    loaded = _load(folder, scan)
    if revision not in (None, len(loaded.history.revisions)):
        raise ChangedError(f"{folder}: has changed since revision {revision}; look at it again")
    return loaded


def _load(folder: Folder, scan: object) -> stored.Stored:
    found = ResultFolder(Path(folder))
    contents = found.look()
    contents.require_result()
    if scan is None or isinstance(scan, str | PathLike):
        volume = find_scan(found, None if scan is None else Path(scan), contents)
    else:
        volume = read(scan)
    return stored.load(found, volume, contents=contents)
