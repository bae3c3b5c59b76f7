"""Outlining a study's series one after another, and choosing the one that is the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.pipeline.completion import with_header_doubts
from liverflow.pipeline.options import Options
from liverflow.pipeline.verdicts import REJECTED
from liverflow.readers import Stack, list_stacks, read
from liverflow.readers.exam import ALL, names_several, series_asked, usable_with
from liverflow.readers.stack import Progress
from liverflow.results.exam import OTHER_SERIES, OutlinedSeries, ReducedImages
from liverflow.results.privacy import PrivacyGate
from liverflow.results.record import StackRecord
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding, Status
from liverflow.system.threads import in_background

Outliner = Callable[[Volume], Result]
_MOST_TRIED = 7  # in search of a better result, unless the user has asked for more
_FAILINGS: dict[Status, str] = {
    "doubtful": "is doubtful",
    "partial": "cuts off the liver",
    "no_liver": "shows no liver",
}


@dataclass(frozen=True)
class SeriesOnOffer:
    """The series to start from, and those that may be segmented besides."""

    scan: Volume
    stacks: Sequence[Stack] = ()  # those that are asked for, or may take its place, with its own; best first
    may_replace: bool = False
    is_rejected: Callable[[Volume], bool] | None = None  # by a person, when that series was the result

    @classmethod
    def of(cls, stacks: Sequence[Stack], series: str | None, kept: Volume | None = None) -> SeriesOnOffer:
        """`kept` is a series of the study that must stay the result, if it is among those asked for."""
        if kept and series in (None, ALL):
            return cls(kept, usable_with(_stack_of(kept, stacks), stacks))
        asked = series_asked(stacks, series)
        if kept and _stack_of(kept, stacks) in asked:
            return cls(kept, asked)
        if names_several(series):
            for stack in asked:
                with suppress(InputError):  # the best may be the one that cannot be read
                    return cls(stack.load(), asked, may_replace=True)
        return cls(asked[0].load(), asked, may_replace=series is None)

    @property
    def others(self) -> list[Stack]:
        return [stack for stack in self.stacks if stack.source.stack_id != self.scan.source.stack_id]


def offer_of(scan: object, series: str | None, progress: Progress | None = None) -> SeriesOnOffer:
    """For whatever `read` takes."""
    if isinstance(scan, Volume):
        return SeriesOnOffer(read(scan, series=None if series == ALL else series))
    return SeriesOnOffer.of(list_stacks(scan, progress=progress), series)


def best_outlined(first: Result, offer: SeriesOnOffer, options: Options, outline: Outliner) -> Result:
    """`first`, unless it is not `ok` and another series of its study is."""
    if not offer.may_replace or not offer.others or _status(first, options) == "ok":
        return first
    for stack in offer.others[:_MOST_TRIED]:
        with suppress(InputError):
            if _is_better(other := outline(stack.load()), first, options):
                return _in_place_of(first, other, options)
    return first


def outlined_exam(
    first: Result, offer: SeriesOnOffer, options: Options, outline: Outliner, threads: int
) -> tuple[Result, tuple[OutlinedSeries, ...]]:
    """The series that is the result, and what the model finds in every one."""
    best, found = first, [_outlined(_stack_of(first.scan, offer.stacks), first, options, None)]
    for stack, reading in _read_ahead(offer.others, threads):
        try:
            scan, reduced = reading()
            other = outline(scan)
        except InputError:
            reason = PrivacyGate.of(first.scan.source).cause(stack.refusal or "its pixels are damaged")
            finding = Finding("series_unreadable", f"It cannot be read: {reason}.")
            found.append(OutlinedSeries(_record(stack), findings=(finding,)))
            continue
        if offer.is_rejected and other.status != "no_liver" and offer.is_rejected(scan):
            other = other.with_regions(*(region.doubted(REJECTED) for region in other.regions.values()))
        takes_over = offer.may_replace and best is first and _is_better(other, first, options)
        best = _in_place_of(first, other, options) if takes_over else best
        found.insert(0 if takes_over else len(found), _outlined(stack, other, options, reduced))
        del scan, other  # before the next but one is read
    return best, tuple(found)


def _read_ahead(
    stacks: Sequence[Stack], threads: int
) -> Iterator[tuple[Stack, Callable[[], tuple[Volume, ReducedImages]]]]:
    """While one series is segmented, the next is read. No two are read at once."""

    def read_series(stack: Stack) -> tuple[Volume, ReducedImages]:
        scan = stack.load()
        return scan, ReducedImages.of(scan)

    readings = (in_background(partial(read_series, stack), threads) for stack in stacks)
    current = next(readings, None)
    for stack in stacks:
        assert current
        with suppress(InputError):  # the caller gets it again
            current()
        following = next(readings, None)
        yield stack, current
        current = following


def _stack_of(scan: Volume, stacks: Sequence[Stack]) -> Stack:
    return next(stack for stack in stacks if stack.source.stack_id == scan.source.stack_id)


def _status(outlined: Result, options: Options) -> Status:
    return with_header_doubts(outlined, options).status


def _is_better(other: Result, first: Result, options: Options) -> bool:
    """What one field of view cuts off or lacks, another series of that same field cannot show."""
    is_same_field = other.scan.shape == first.scan.shape and np.allclose(
        other.scan.affine, first.scan.affine, atol=1
    )
    may_follow = {"doubtful": True, "ok": False}.get(_status(first, options), not is_same_field)
    return may_follow and _status(other, options) == "ok"


def _in_place_of(first: Result, other: Result, options: Options) -> Result:
    message = (
        f"Series {first.scan.source.stack_id}, the first choice, {_FAILINGS[_status(first, options)]}, "
        f"so series {other.scan.source.stack_id} was taken."
    )
    return other.with_findings(Finding(OTHER_SERIES, message))


def _outlined(
    stack: Stack, result: Result, options: Options, reduced: ReducedImages | None
) -> OutlinedSeries:
    regions = with_header_doubts(result, options).regions.values()
    organs = [region for region in regions if not region.structure.is_inside_liver]
    return OutlinedSeries(_record(stack), tuple(organs), listed=stack, reduced=reduced)


def _record(stack: Stack) -> StackRecord:
    source, (across, down, deep) = stack.source, np.round(stack.spacing_mm, 6).tolist()
    shape = (stack.shape[0], stack.shape[1], stack.shape[2])
    return StackRecord(
        source.stack_id,
        source.series_number,
        source.series_uid,
        source.description,
        shape,
        (across, down, deep),
    )
