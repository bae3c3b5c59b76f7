"""From what the model found in each series to the whole exam: checked, aligned and measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from liverflow.alignment import Aligner, Warp
from liverflow.checks.agreement import disagreements
from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.measurements.enhancement import Enhancement, enhancement
from liverflow.measurements.sampling import inner_points_mm, medians_at
from liverflow.pipeline.carrying import carried_parts, with_corrections
from liverflow.readers import Stack, Study, list_stacks
from liverflow.readers.phases import TimedSeries, dynamic_study, phases_of
from liverflow.readers.timing import timing_of
from liverflow.results.exam import Exam, OutlinedSeries, ReducedImages, Series
from liverflow.results.result import Result
from liverflow.segmentation.findings import TRUSTED_STATUSES, Finding
from liverflow.segmentation.regions import Region
from liverflow.system.threads import in_parallel

_MOST_THREADS = 4
_SPLEEN_ENHANCES = 1.3  # at least, from before contrast to the next phase; between later ones it fades
_NOT_ALIGNED = Finding(
    "series_not_aligned", "Its liver could not be matched with the result's, so no region was carried to it."
)
_GONE = Finding("series_unreadable", "Its images are no longer with the scan, or cannot be read.")


def cross_checked(result: Result, series: Sequence[OutlinedSeries]) -> tuple[Result, list[OutlinedSeries]]:
    """With doubts on every series whose volume is far from another's. A person's liver is not doubted."""
    own_id = series[0].stack.id or ""
    livers = {each.stack.id or "": each.regions[0] for each in series[1:] if each.regions}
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
    own, *others = _listed(outlined, study)
    own, others = replace(own, reduced=ReducedImages.of(result.scan)), list(map(_with_images, others))
    examiner = _Examiner(result, own, others)
    series = [examiner.own_series(), *in_parallel(examiner.other_series, others, min(threads, _MOST_THREADS))]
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


def _with_images(series: OutlinedSeries) -> OutlinedSeries:
    """Unless they are gone, or no longer lie where its masks do."""
    if series.listed and series.regions and not series.reduced:
        with suppress(InputError):
            if np.allclose((scan := series.listed.load()).affine, series.regions[0].labels.affine):
                return replace(series, reduced=ReducedImages.of(scan))
    return series


class _Examiner:
    """Keeps what the dynamic study needs of each series that it is given."""

    def __init__(self, result: Result, own: OutlinedSeries, others: Sequence[OutlinedSeries]) -> None:
        self._result, self._own = result, own
        listed = [(each.listed, each.reduced) for each in (own, *others)]
        timed = [
            TimedSeries(stack, timing_of(stack, images.grid)) for stack, images in listed if stack and images
        ]
        self._study = dynamic_study(timed) if result.status in TRUSTED_STATUSES else []
        self._signals: dict[Stack | None, Mapping[str, float]] = {}
        in_liver = [
            each for each in result.measured if each.name == "liver" or each.structure.is_inside_liver
        ]
        trusted = [each for each in in_liver if each.status in TRUSTED_STATUSES]
        self._points_mm = inner_points_mm(result.scan, trusted) if self._study else {}
        # A model errs alike on all series, so its own outline matches theirs better than a person's does.
        liver = own.regions[0] if own.regions[0].status in TRUSTED_STATUSES else result.liver
        self._aligner = Aligner(result.scan, liver.mask) if liver.voxel_count else None

    def own_series(self) -> Series:
        result, own = self._result, self._own
        spleens = [result.regions["spleen"]] if "spleen" in result.regions else own.regions[1:]
        self._take_signals(own, Warp.shift(), spleens)
        regions = self._judged(list(result.regions.values()))
        return Series(own.stack, regions, result.findings, is_main=True, listed=own.listed)

    def other_series(self, outlined: OutlinedSeries) -> Series:
        if not outlined.reduced:
            return Series(outlined.stack, findings=outlined.findings or (_GONE,))
        (liver, *organs), grid = outlined.regions, outlined.reduced.grid
        found = self._aligner and self._aligner.align(outlined.reduced.image, grid.with_array(liver.mask))
        alignment = found if found and found.fits else None
        parts: list[Region] = []
        if alignment:
            self._take_signals(outlined, alignment.warp, organs)
        if alignment and liver.voxel_count:
            liver = self._corrected(liver, alignment.warp, grid)
            parts = [region for region in self._result.found if region.structure.is_inside_liver]
            parts = list(carried_parts(parts, liver, alignment.warp, grid))
        return Series(
            outlined.stack,
            self._judged([liver, *(each for each in organs if each.name in self._result.regions), *parts]),
            liver.findings + ((_NOT_ALIGNED,) if liver.voxel_count and not alignment else ()),
            alignment=alignment,
            reduced=outlined.reduced,
            listed=outlined.listed,
        )

    def enhancement(self) -> tuple[Enhancement, ...]:
        if not (study := self._study):
            return ()
        signals = [self._signals.get(each.stack) for each in study]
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

    def _corrected(self, liver: Region, warp: Warp, scan: Volume) -> Region:
        automatic, current = self._own.regions[0], self._result.liver
        if not self._result.supplied or automatic.checksum == current.checksum:
            return liver
        return with_corrections(liver, automatic, current, warp, scan)

    def _take_signals(self, outlined: OutlinedSeries, warp: Warp, spleens: Sequence[Region]) -> None:
        """The liver's regions are the same in every phase. The spleen moves apart, so each has its own."""
        if outlined.reduced and any(each.stack is outlined.listed for each in self._study):
            points_mm = {name: warp.forward(each) for name, each in self._points_mm.items()}
            points_mm |= inner_points_mm(
                outlined.reduced.grid, [each for each in spleens if each.status in TRUSTED_STATUSES]
            )
            self._signals[outlined.listed] = medians_at(outlined.reduced.image, points_mm)
