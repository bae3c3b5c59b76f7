"""From an earlier release's result to a history: its options, the model's run, a correction and a verdict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from msgspec import UNSET, structs

from liverflow.anatomy.structures import LIVER, STRUCTURES, Structure, label_structure
from liverflow.imaging.volume import Mask, Volume
from liverflow.results.outlines import Outlines
from liverflow.results.record import (
    RESULT_NAME,
    Automatic,
    OriginRecord,
    Record,
    ScanIdentity,
    SliceRecord,
    StructureRecord,
)
from liverflow.results.revisions import (
    UNKNOWN_PERSON,
    IgnoredFilesChange,
    MasksChange,
    NoteChange,
    OptionsChange,
    VerdictChange,
)
from liverflow.segmentation.findings import Finding
from liverflow.segmentation.regions import LabelMap, Origin, Region, SuppliedLabel
from liverflow.store.converter.earlier import SPARE_NAMES, EarlierResult
from liverflow.store.converter.masks import MaskSearch
from liverflow.store.history import History
from liverflow.store.identity import identity_of
from liverflow.store.names import AUTOMATIC_NAMES, mask_files
from liverflow.store.objects import Packed, packed, stored_outlines

# These come from measuring, which is done again, and say nothing of the outline.
_MEASURING_CODES = (
    "fat_",
    "map_",
    "iron_",
    "body_size_",
    "missing_voxels",
    "image_moved",
    "no_graft",
    "segments_",
)
_LABEL_NOTES = ("several_labels", "labels_left_out", "unclear_label", "cut_off", "touches_edge")


def converted_history(earlier: EarlierResult, scan: Volume | None) -> History:
    """Without its scan, the history says who did what, but holds no masks."""
    record = earlier.record
    assert record.options
    program = f"liverflow {record.program.version}"
    written = datetime.fromtimestamp((earlier.path / RESULT_NAME).stat().st_mtime, UTC)
    time = written.isoformat(timespec="seconds")
    if record.review:
        time = min(time, record.review.time)  # a copy of the file has a later time
    history = History(identity_of(scan) if scan else record.scan or ScanIdentity("", ()))
    history = history.added(OptionsChange(record.options), program, is_person=False, time=time)
    automatic, current = _Masks(earlier, scan).automatic_and_current() if scan else (None, None)

    if figures := _automatic_figures(earlier):
        digest = automatic.digest if automatic else None
        run = MasksChange(
            "model", digest, digest, automatic=figures, is_default_model=bool(record.shipped_model)
        )
        model = f"{figures.model.method} {figures.model.version}" if figures.model else program
        history = history.added(
            run, model, is_person=False, time=time, objects=automatic.objects if automatic else ()
        )
    if record.is_corrected:
        history = _with_correction(history, earlier, current, time)
    if earlier.known_files:
        ignored = IgnoredFilesChange(tuple(earlier.known_files))
        deed = earlier.correction_deed or "no deed"  # so that the files do not count as further deeds
        history = history.added(ignored, program, is_person=False, time=time, stands_for=deed)
    return _with_verdict(history, earlier)


def _with_correction(history: History, earlier: EarlierResult, current: Packed | None, time: str) -> History:
    digest, objects = (current.digest, current.objects) if current else (None, [])
    change = MasksChange("supplied", digest, digest)
    if listed := earlier.keys.listed_mask:
        as_listed = structs.replace(change, source="listed", files=(listed,))
        history = history.added(as_listed, UNKNOWN_PERSON, is_person=True, time=time, objects=objects)
    if not (deed := earlier.correction_deed):
        return history
    if not earlier.record.origin or earlier.record.origin.kind != "supplied":
        change = structs.replace(change, source="edited")
    return history.added(change, UNKNOWN_PERSON, is_person=True, time=time, stands_for=deed, objects=objects)


def _with_verdict(history: History, earlier: EarlierResult) -> History:
    """An earlier verdict named only the liver, and was dropped when that changed."""
    if not (review := earlier.record.review):
        return history
    seen = stored_outlines(history, history.current).checksums | {"liver": review.mask_sha256}
    change = NoteChange(is_skip=True) if review.verdict == "skipped" else VerdictChange(review.verdict, seen)
    return history.added(
        change,
        review.reviewer,
        is_person=True,
        note=review.note,
        time=review.time,
        stands_for=earlier.verdict_deed,
    )


def _automatic_figures(earlier: EarlierResult) -> Automatic | None:
    record = earlier.record
    if record.mask_supplied:
        return structs.replace(record.automatic, file=None) if record.automatic else None
    status = (earlier.keys.unreviewed or record).status
    volume_ml = record.imaged_volume_ml if status == "ok" else None
    area_pixels = record.area_pixels if isinstance(record, SliceRecord) else UNSET
    return Automatic(status, volume_ml, record.imaged_volume_ml, record.model, area_pixels)


class _Masks:
    def __init__(self, earlier: EarlierResult, scan: Volume) -> None:
        self._earlier, self._record, self._scan = earlier, earlier.record, scan
        self._search = MaskSearch(scan)

    def automatic_and_current(self) -> tuple[Packed | None, Packed | None]:
        """The model's outlines and the current ones. Either is None if its liver's voxels are gone."""
        liver = self._liver()
        regions = [liver, *self._others(liver)] if liver else []
        models = [region for region in regions if region.origin.kind == "model"]
        if self._record.mask_supplied:
            automatic = self._automatic_liver()
            organs = [region for region in models if not region.structure.is_inside_liver]
            models = [automatic, *organs] if automatic else []
        automatic_outlines, current = (
            packed(Outlines(tuple(each)), self._scan) if each else None for each in (models, regions)
        )
        return automatic_outlines, current

    def _files(self, group: str | None) -> list[Path]:
        """The outputs that may hold a group; then the user's own files, if they are still at hand."""
        earlier, scan = self._earlier, self._scan.source.path
        names = [name for name, its in mask_files().items() if its == group]
        names += [name for name, its in mask_files().items() if its == "liver"]
        names += [*earlier.keys.measured_files, *([] if self._record.mask_supplied else SPARE_NAMES)]
        paths = [earlier.path / name for name in names if earlier.is_intact(name)]
        if (supplied := self._record.supplied_mask) and Path(supplied).name not in mask_files():
            folders = [earlier.path, earlier.path.parent, *([scan.parent] if scan else [])]
            paths += [folder / supplied for folder in folders]
        return paths

    def _voxel_count(self, described: Record | StructureRecord | Automatic) -> int:
        if isinstance(described, SliceRecord | Automatic) and described.area_pixels:
            return described.area_pixels
        return round((described.imaged_volume_ml or 0) / self._scan.voxel_ml)

    def _liver(self) -> Region | None:
        record, unreviewed = self._record, self._earlier.keys.unreviewed
        drawn = record.measurements.labels if record.measurements else ()
        labels = tuple(
            SuppliedLabel(p.label, p.name, round(p.imaged_volume_ml / self._scan.voxel_ml)) for p in drawn
        )
        origin = record.origin or OriginRecord(
            "supplied" if record.mask_supplied else "model", record.model, record.supplied_mask, labels
        )
        mask = self._search.find(LIVER, self._voxel_count(record), origin.labels, self._files("liver"))
        if mask is None and (in_record := self._earlier.keys.automatic_voxels):
            mask = in_record.on_grid(self._scan)
        if mask is None:
            return None
        liver = self._region(LIVER, mask, record, origin)
        if unreviewed:
            findings = _of_outline(unreviewed.findings)
            liver = replace(
                liver, status=unreviewed.status, findings=findings, volume_factors=unreviewed.factors
            )
        doubts = tuple(finding for finding in liver.findings if finding.code not in _LABEL_NOTES)
        return replace(liver, doubts=doubts) if liver.status == "doubtful" else liver

    def _automatic_liver(self) -> Region | None:
        if not (figures := self._record.automatic):
            return None
        files = [self._earlier.path / name for name in AUTOMATIC_NAMES if self._earlier.is_intact(name)]
        mask = self._search.find(LIVER, self._voxel_count(figures), (), files)
        if mask is None:
            return None
        return Region(
            LIVER, LabelMap(mask, self._scan.affine), figures.status, Origin("model", figures.model)
        )

    def _others(self, liver: Region) -> Iterator[Region]:
        """Less an operation's remnant and graft, and the lobes and sections: they follow from the rest."""
        structures, liver_mask = self._record.structures, liver.mask
        own_labels = [name for name in structures if name not in STRUCTURES]
        for name, described in structures.items():
            origin = described.origin or OriginRecord("model")
            if name in STRUCTURES:
                structure = STRUCTURES[name]
            elif origin.labels:
                structure = label_structure(origin.labels[0].label, described.title, own_labels.index(name))
            else:
                continue
            is_rest_of_liver = name in ("remnant", "graft") and not origin.labels
            if structure.is_union or described.resected_segments or is_rest_of_liver:
                continue
            within = liver_mask if structure.is_inside_liver else None
            files = self._files(structure.group)
            mask = self._search.find(structure, self._voxel_count(described), origin.labels, files, within)
            if mask is not None:
                region = self._region(structure, mask, described, origin)
                # What lies in the liver had the liver's status, and findings from measuring.
                yield (
                    replace(region, status="ok", findings=(), volume_factors=None)
                    if within is not None
                    else region
                )

    def _region(
        self, structure: Structure, mask: Mask, described: Record | StructureRecord, made: OriginRecord
    ) -> Region:
        interval, volume_ml = described.volume_interval_ml, described.volume_ml
        path = Path(made.path) if made.path else None
        return Region(
            structure,
            LabelMap(mask, self._scan.affine),
            described.status,
            Origin(made.kind, made.model, path, made.labels, made.note, is_estimate=made.note is not None),
            findings=_of_outline(described.findings),
            volume_factors=(interval[0] / volume_ml, interval[1] / volume_ml)
            if interval and volume_ml
            else None,
        )


def _of_outline(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    return tuple(finding for finding in findings if not finding.code.startswith(_MEASURING_CODES))
