"""From the maps that the user names, or the scanner made, to their figures in each region."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from liverflow.alignment import Alignment
from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.measurements.fill import is_masked_to, without_fill
from liverflow.measurements.iron import calibrated_field_t, iron_mg_per_g
from liverflow.measurements.map_anatomy import LiverSurroundings
from liverflow.measurements.maps import MapFigures, MapMeasurer, MeasuredMap
from liverflow.pipeline.map_alignment import MapAligner
from liverflow.pipeline.map_units import UnitError, in_own_unit
from liverflow.readers import Study
from liverflow.readers.maps import load_map, read_map, scanner_maps
from liverflow.readers.refusals import name_of
from liverflow.readers.sidecar import sidecar_of
from liverflow.readers.units import known_map
from liverflow.results.result import Result
from liverflow.segmentation.findings import TRUSTED_STATUSES, Finding

_FLAT_SHARE = 0.01  # of the median, in the standard deviation


class _WithheldError(Exception):
    """Holds a finding's code and the reason why a map gives no figure."""


def with_maps(
    result: Result, named: Mapping[str, object], study: Path | Study | None, threads: int = 1
) -> Result:
    """A named map that cannot be read raises. One that was merely found gives a finding."""
    scan, findings = result.scan, []
    if scan.is_ct:
        left_out = Finding("map_not_measured", "The scan is CT, so no map of MRI was measured.")
        return result.with_findings(left_out) if named else result
    images = {name: read_map(name, image, scan, study) for name, image in named.items()}
    for image in images.values():
        if len({scan.source.patient.patient_id, image.source.patient.patient_id} - {None}) > 1:
            raise InputError(f"{name_of(image.source.path)}: belongs to another patient than the scan")
    taken = {known_map(name) or image.source.quantity for name, image in images.items()}
    for quantity, stack in scanner_maps(scan, study).items():
        if quantity in taken:
            continue
        try:
            images[quantity] = load_map(stack)
        except InputError:
            reason = stack.fault or f"the pixels of series {stack.source.stack_id} are damaged"
            findings.append(
                Finding("map_unreadable", f"The scanner's map {quantity} was left out: {reason}.")
            )
    measuring, maps = _Measuring(result, threads), {}
    for name, image in images.items():
        try:
            maps[name], notes = measuring.measure(name, image)
            findings += notes
        except _WithheldError as error:
            code, reason = error.args
            findings.append(Finding(code, f"No figures for the map {name}: {reason}."))
            blank = {region.name: MapFigures() for region in result.measured}
            maps[name] = MeasuredMap(image, blank, "failed" if code == "map_not_aligned" else None)
    return replace(result.with_findings(*findings), maps=maps)


class _Measuring:
    def __init__(self, result: Result, threads: int) -> None:
        self._result, self._threads = result, threads
        self._measurer = MapMeasurer(result.scan, result.liver)

    @cached_property
    def _aligner(self) -> MapAligner:
        return MapAligner(self._result.scan, self._result.mask, self._threads)

    @cached_property
    def _surroundings(self) -> LiverSurroundings:
        return LiverSurroundings(self._result.scan, self._result.mask)

    def measure(self, name: str, image: Volume) -> tuple[MeasuredMap, list[Finding]]:
        if self._result.status not in TRUSTED_STATUSES:
            raise _WithheldError("map_not_measured", "they need a mask that passed the checks")
        stored, image, notes = image, without_fill(image), list[Finding]()
        alignment = self._alignment(stored, image)
        warp = alignment.warp if alignment else None
        if (median := self._measurer.figures(self._result.liver, image, warp).median) is None:
            raise _WithheldError("map_outside", "it has no value inside the liver")
        if key := known_map(name) or image.source.quantity:
            try:
                image, notes = in_own_unit(name, key, image, median, self._result, has_anatomy=bool(warp))
            except UnitError as error:
                raise _WithheldError("map_units", str(error)) from error
        figures = {
            region.name: self._measurer.figures(region, image, warp)
            if region.status in TRUSTED_STATUSES
            else MapFigures()
            for region in self._result.measured
        }
        if alignment is None:
            measured = MeasuredMap(image, figures, "by_position")
            message = f"The map {name} shows no anatomy to align on, so it was carried over by position."
            notes.append(Finding("map_by_position", f"{message} Breathing may have shifted it."))
        else:
            offset_mm = tuple(round(mm, 1) + 0.0 for mm in alignment.shift_mm)
            measured = MeasuredMap(image, figures, "registered", offset_mm, warp=warp)
        if key != "r2star":
            return measured, notes
        measured, iron_notes = self._with_iron(name, measured)
        return measured, notes + iron_notes

    def _alignment(self, stored: Volume, image: Volume) -> Alignment | None:
        """None for a map that has to be carried over by position. `image` is `stored` without its fill."""
        outline = self._surroundings.outline_in(stored)
        # Zeros around the liver show where it lies. Those around a slab would only mislead.
        shown = stored if image is stored or is_masked_to(self._measurer.liver_mask, stored) else image
        alignment = None
        if outline and self._surroundings.shows_anatomy(outline):
            alignment = self._aligner.align_outline(image, outline)
        if not (alignment and alignment.fits) and self._surroundings.shows_anatomy(shown):
            alignment = self._aligner.align(shown)
        if alignment and alignment.fits:
            return alignment
        if alignment and not self._is_flat(image):
            raise _WithheldError("map_not_aligned", "its liver could not be matched with the scan's")
        if len({self._result.scan.source.frame_of_reference, image.source.frame_of_reference} - {None}) > 1:
            raise _WithheldError("map_not_aligned", "it shows no anatomy, and has another frame of reference")
        return None

    def _is_flat(self, image: Volume) -> bool:
        figures = self._measurer.figures(self._result.liver, image)
        return bool(
            figures.median and figures.sd is not None and figures.sd <= _FLAT_SHARE * abs(figures.median)
        )

    def _with_iron(self, name: str, measured: MeasuredMap) -> tuple[MeasuredMap, list[Finding]]:
        source, scan = measured.image.source, self._result.scan.source
        own, scans = sidecar_of(source.path), sidecar_of(scan.path)
        known = (source.acquisition, scan.acquisition, scans.acquisition)
        field_t = next((each.exact_field_t for each in known if each.exact_field_t), None)
        if fault := own.fault or (not field_t and scans.fault):
            reason = fault
        elif not (calibrated_t := calibrated_field_t(field_t)):
            reason = (
                f"there is no calibration for {field_t:.3g} T" if field_t else "the field strength is unknown"
            )
        else:
            figures = dict(measured.figures)
            for region in self._result.measured:
                is_liver = region.name == "liver" or region.structure.role not in ("organ", "lesion")
                if is_liver and (r2star := figures[region.name].median) is not None:
                    iron = iron_mg_per_g(r2star, calibrated_t)
                    figures[region.name] = replace(figures[region.name], iron_mg_per_g=iron)
            return replace(measured, figures=figures, iron_field_t=calibrated_t), []
        return measured, [Finding("iron_unknown", f"No liver iron from the map {name}: {reason}.")]
