"""From what the model found in each series to the whole exam: checked, aligned and measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from liverflow.alignment import Aligner, Alignment, Warp
from liverflow.alignment.fields import block_means
from liverflow.checks.agreement import disagreements
from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Volume
from liverflow.measurements.enhancement import Enhancement, enhancement
from liverflow.measurements.sampling import inner_points_mm, medians_at
from liverflow.pipeline.carrying import carried_parts, with_corrections
from liverflow.readers import Stack, Study, list_stacks
from liverflow.readers.phases import Timed, dynamic_study, phases_of
from liverflow.readers.timing import Timing, timing_of
from liverflow.results.exam import Exam, OutlinedSeries, Series
from liverflow.results.result import Result
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import Region

_TRUSTED = ("ok", "partial")
_PREVIEW_MM = 2.0
_SPLEEN_ENHANCES = 1.3  # at least, from before contrast to the next phase; between later ones it fades
_NOT_ALIGNED = Finding(
    "series_not_aligned", "Its liver could not be matched with the result's, so no region was carried to it."
)
_GONE = Finding("series_unreadable", "Its images are no longer with the scan, or cannot be read.")


def cross_checked(result: Result, series: Sequence[OutlinedSeries]) -> tuple[Result, list[OutlinedSeries]]:
    """With doubts on every series whose volume is far from another's. A person's liver is not doubted."""
    livers = {each.stack.id or "": each.regions[0] for each in series if each.regions}
    own_id = result.scan.source.stack_id or ""
    livers.pop(own_id, None)
    if not result.supplied:
        livers[own_id] = result.liver
    doubts = disagreements({name: liver.volume_ml for name, liver in livers.items() if liver.volume_ml})
    is_accepted = result.review and result.review.verdict == "accepted"
    if (own_doubt := doubts.pop(own_id, None)) and not is_accepted:
        result = result.with_regions(result.liver.doubted(own_doubt))
    checked = [
        replace(each, regions=(each.regions[0].doubted(doubt), *each.regions[1:]))
        if (doubt := doubts.get(each.stack.id or ""))
        else each
        for each in series
    ]
    return result, checked


def with_exam(
    result: Result, outlined: Sequence[OutlinedSeries], study: Path | Study | None, threads: int
) -> Result:
    """For a result that is otherwise complete."""
    outlined = _listed(outlined, study)
    examiner = _Examiner(result, outlined)
    series = [examiner.series(each) for each in outlined]
    series.sort(key=lambda each: [int(part) for part in (each.stack.id or "").split(".") if part.isdecimal()])
    return replace(result, exam=Exam(tuple(series), examiner.enhancement()))


def _listed(outlined: Sequence[OutlinedSeries], study: Path | Study | None) -> list[OutlinedSeries]:
    """Each with its place in the study, if it is still there."""
    if all(each.listed or not each.regions for each in outlined):
        return list(outlined)
    stacks: Sequence[Stack] = []
    with suppress(InputError):
        stacks = list_stacks(study) if study else []
    by_name = {(stack.source.stack_id, stack.source.series_uid, stack.shape): stack for stack in stacks}
    names = ((each.stack.id, each.stack.series_uid, each.stack.shape) for each in outlined)
    return [replace(each, listed=by_name.get(name)) for each, name in zip(outlined, names, strict=True)]


class _Examiner:
    """Reads one series at a time, and keeps what the dynamic study needs of it."""

    def __init__(self, result: Result, outlined: Sequence[OutlinedSeries]) -> None:
        self._result = result
        self._own = next(each for each in outlined if each.stack.id == result.scan.source.stack_id)
        stacks = [each.listed for each in outlined if each.listed and each.regions]
        self._dynamic = {each.stack for each in dynamic_study([Timed(stack, Timing()) for stack in stacks])}
        self._signals: dict[Timed, Mapping[str, float] | None] = {}

    def series(self, outlined: OutlinedSeries) -> Series:
        result = self._result
        if outlined is self._own:
            self._take_signals(outlined, result.scan, Warp.shift())
            regions = self._judged(list(result.regions.values()))
            return Series(outlined.stack, regions, result.findings, is_main=True, listed=outlined.listed)
        if not outlined.regions:
            return Series(outlined.stack, findings=outlined.findings)
        if not (scan := _read(outlined)):
            return Series(outlined.stack, findings=(_GONE,))
        liver, *organs = outlined.regions
        alignment = self._alignment(scan, liver)
        self._take_signals(outlined, scan, alignment.warp if alignment else None)
        own = [liver, *(organ for organ in organs if organ.name in result.regions)]
        if alignment and liver.voxel_count:
            own[0] = liver = self._corrected(liver, alignment.warp, scan)
            parts = [region for region in result.found if region.structure.is_inside_liver]
            own += carried_parts(parts, liver, alignment.warp, scan)
        preview = block_means(scan, _PREVIEW_MM)
        return Series(
            outlined.stack,
            self._judged(own),
            liver.findings + ((_NOT_ALIGNED,) if liver.voxel_count and not alignment else ()),
            alignment=alignment,
            grid=scan.with_array(np.broadcast_to(scan.array.dtype.type(0), scan.shape)),
            preview=replace(scan, array=preview.array.astype(scan.array.dtype), affine=preview.affine),
            listed=outlined.listed,
        )

    def enhancement(self) -> tuple[Enhancement, ...]:
        if not (study := dynamic_study(list(self._signals))):
            return ()
        signals = [self._signals[each] for each in study]
        first, second, *_ = [*((signal or {}).get("spleen") for signal in signals), None]
        has_risen = bool(first and second and second > _SPLEEN_ENHANCES * first)
        is_alike = len({each.timing.scale for each in study[:2]}) == 1
        phases = phases_of(study, first_is_precontrast=has_risen and is_alike)
        return enhancement(phases, signals, is_ct=self._result.scan.is_ct)

    def _judged(self, regions: Sequence[Region]) -> dict[str, Region]:
        """A rejected result has no figure at all."""
        if self._result.review and self._result.review.verdict == "rejected":
            regions = [replace(region, status="doubtful", is_rejected=True) for region in regions]
        return {region.name: region for region in regions}

    def _alignment(self, scan: Volume, liver: Region) -> Alignment | None:
        if not self._result.liver.voxel_count:
            return None
        alignment = self._aligner.align(scan, liver.mask)
        return alignment if alignment.fits else None

    @cached_property
    def _aligner(self) -> Aligner:
        """A model errs alike on all series, so its own outline matches theirs better than a person's."""
        automatic = self._own.regions[0]
        return Aligner(
            self._result.scan, automatic.mask if automatic.status in _TRUSTED else self._result.mask
        )

    def _corrected(self, liver: Region, warp: Warp, scan: Volume) -> Region:
        automatic, current = self._own.regions[0], self._result.liver
        if not self._result.supplied or automatic.checksum == current.checksum:
            return liver
        return with_corrections(liver, automatic, current, warp, scan)

    def _take_signals(self, outlined: OutlinedSeries, scan: Volume, warp: Warp | None) -> None:
        """The liver's regions are the same in every phase. The spleen moves apart, so each has its own."""
        if outlined.listed not in self._dynamic or self._result.status not in _TRUSTED:
            return
        signals = None
        if warp:
            spleens = [each for each in outlined.regions[1:] if each.status in _TRUSTED]
            if outlined is self._own and (spleen := self._result.regions.get("spleen")):
                spleens = [spleen] if spleen.status in _TRUSTED else []
            points_mm = {name: warp.forward(each) for name, each in self._points_mm.items()}
            signals = medians_at(scan, points_mm | inner_points_mm(scan, spleens))
        self._signals[Timed(outlined.listed, timing_of(outlined.listed, scan))] = signals

    @cached_property
    def _points_mm(self) -> dict[str, Array]:
        regions = [each for each in self._result.measured if each.status in _TRUSTED]
        in_liver = [each for each in regions if each.name == "liver" or each.structure.is_inside_liver]
        return inner_points_mm(self._result.scan, in_liver)


def _read(outlined: OutlinedSeries) -> Volume | None:
    with suppress(InputError):
        scan = outlined.listed.load() if outlined.listed else None
        return scan if scan and np.allclose(scan.affine, outlined.regions[0].labels.affine) else None
    return None
