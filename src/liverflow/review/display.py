"""What the page is told of the queue and of an open case, as JSON values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import to_builtins

from liverflow.anatomy.operations import OPERATIONS
from liverflow.anatomy.structures import STRUCTURES
from liverflow.imaging.volume import Array
from liverflow.measurements.resection import LiverPart, ResectionBasis
from liverflow.results.revisions import MasksChange, Revision
from liverflow.review import lesion_display, series_display
from liverflow.review.case import Case
from liverflow.review.history import Patch, unpacked
from liverflow.review.loose_notes import Note, key_of
from liverflow.review.strokes import TARGETS
from liverflow.segmentation.findings import Finding
from liverflow.store.rows import Row
from liverflow.writers.report import meshes, viewer
from liverflow.writers.report.cuts import title_of
from liverflow.writers.report.layers import Layer
from liverflow.writers.report.notices import notices
from liverflow.writers.report.outlines import Outline, in_drawing_order
from liverflow.writers.report.pages import render_page
from liverflow.writers.report.shares import SEGMENT_ORDER, rounded_shares
from liverflow.writers.report.view import View

TEMPLATES = Path(__file__).parent / "templates"


def entry(row: Row, *, unsaved: bool, notes: Sequence[Note], reword: Callable[[str], str]) -> dict[str, Any]:
    """`notes` were made while it had no result."""
    return {
        "key": key_of(row),
        "stamp": row.stamp,
        "notes": to_builtins(notes),
        "id": row.folder,
        "name": row.input,
        "details": row.details,
        "status": "edited" if row.mask == "edited" else row.status,
        "volumeMl": row.volume_ml,
        "intervalMl": row.volume_interval_ml,
        "cause": reword(row.cause) if row.cause else None,
        "words": " ".join([row.search_words, *(each.note for each in notes)]),
        "verdict": row.verdict,
        "unsaved": unsaved,
    }


def scene(case: Case) -> dict[str, Any]:
    return viewer.scene(_view(case)) | {
        "unscaled": case.scan.source.is_picture,
        "series": series_display.choices(case),
    }


def surfaces(case: Case) -> list[dict[str, Any]]:
    with case.current():
        view = _view(case)
    return meshes.surfaces(view)


def state(case: Case, reword: Callable[[str], str]) -> dict[str, Any]:
    """All that an edit, a save or a verdict may change, but the labels themselves."""
    history, view = case.history, _view(case)
    layers = {name: layer for name, layer in view.layers.items() if name == "liver" or layer.labels.size}
    targets = {name: TARGETS[name].title for name in case.targets if name in (*layers, "lesion", "territory")}
    volumes = _volumes(layers, case.scan.voxel_ml, case.options.resect)
    if case.scan.is_slice:  # it has only a liver, and that has no volume
        volumes["volumes"][0]["ml"] = None
    listed = [
        replace(notice, message=reword(notice.message), advice=reword(notice.advice))
        for notice in notices(_findings(case), case.scan, in_review=True)
    ]
    return {
        "lesions": lesion_display.state(case),
        "marks": viewer.lesion_scenes(view),
        "revision": case.revision,
        "regions": [asdict(outline) for outline in view.outlines],
        "targets": targets,
        "canUndo": bool(history.done),
        "canRedo": bool(history.undone),
        "canRestore": case.can_restore,
        "isEstimate": case.has_estimated_segments,
        "rebased": case.rebased,
        "findings": render_page("findings.html", TEMPLATES, notices=listed).decode(),
        "resect": case.options.resect or [],
        "review": to_builtins(case.stored.review),
        "revisions": [
            _revision(case, revision) for revision in case.stored.history.revisions if _is_shown(revision)
        ],
        **volumes,
    }


def _is_shown(revision: Revision) -> bool:
    return revision.is_person or isinstance(revision.change, MasksChange)


def _revision(case: Case, revision: Revision) -> dict[str, Any]:
    change = revision.change
    return {
        **{name: getattr(revision, name) for name in ("number", "author", "time", "summary", "note")},
        "canBringBack": isinstance(change, MasksChange)
        and change.brought not in (None, case.stored.history.current),
    }


def liver_ml_after(case: Case, patches: Sequence[Patch]) -> float | None:
    if case.scan.is_slice:
        return None
    liver = case.history.cropped["liver"].labels
    changes = [unpacked(each)[1] for each in patches if each["layer"] == "liver"]
    gained = sum(np.count_nonzero(values == 2) - np.count_nonzero(values == 1) for values in changes)
    return float((np.count_nonzero(liver) + gained) * case.scan.voxel_ml)


def operations_after(case: Case, patches: Sequence[Patch]) -> list[dict[str, Any]]:
    """The remnants, once these patches have moved a boundary."""
    segments = case.history.layers["segments"].copy(order="F")
    for box, values in map(unpacked, patches):
        np.copyto(segments[box], values - np.uint8(1), where=values != 0)
    layers = case.history.cropped | {"segments": Layer.of(segments)}
    return list(_volumes(layers, case.scan.voxel_ml, case.options.resect)["operations"])


def _view(case: Case) -> View:
    layers = case.history.cropped
    drawn = (row for row in STRUCTURES.values() if row.group in layers and not row.is_union)
    marks = lesion_display.marks(case)
    outlines = [*map(Outline.of, drawn), *(mark.outline for mark in marks)]
    return replace(case.view, layers=layers, outlines=in_drawing_order(outlines), lesions=marks)


def _findings(case: Case) -> list[tuple[str | None, Finding]]:
    record = case.contents.record
    if record is None or case.contents.edited:
        return []
    titles: dict[Finding, str | None] = dict.fromkeys(record.findings)
    for region in record.structures.values():
        for finding in region.findings:
            titles.setdefault(finding, region.title)
    return [(title, finding) for finding, title in titles.items()]


def _volumes(layers: Mapping[str, Layer], voxel_ml: float, resect: Sequence[int] | None) -> dict[str, Any]:
    def by_label(labels: Array) -> Array:
        return np.bincount(labels.T[labels.T != 0], minlength=256) * voxel_ml  # in the order of memory

    volumes_ml = {name: by_label(layer.labels) for name, layer in layers.items()}
    rows = (row for row in STRUCTURES.values() if row.group in layers and not row.is_union)
    volumes = {
        row.name: {
            "title": row.title,
            "colour": row.colour,
            "layer": row.group,
            "ml": volumes_ml[row.group or ""][row.labels[0]],
        }
        for row in rows
    }
    if "segments" not in layers:
        return {"volumes": list(volumes.values()), "operations": []}
    lesion_ml = np.zeros(256)
    if lesions := layers.get("lesion"):
        lesion_ml = by_label(layers["segments"].within(lesions.box) * lesions.labels)
    functional_ml = (volumes_ml["segments"] - lesion_ml)[list(SEGMENT_ORDER)]
    percents = rounded_shares((100 * functional_ml / (functional_ml.sum() or 1)).tolist())
    for number, percent in zip(SEGMENT_ORDER, percents, strict=True):
        volumes[f"segment_{number}"]["percent"] = percent
    operations = _operations(volumes_ml["segments"], lesion_ml, resect)
    return {"volumes": list(volumes.values()), "operations": list(operations)}


def offered_operations(resect: Sequence[int] | None) -> list[tuple[int, ...]]:
    """The segments that each named operation removes, and those of the saved one if it has no name."""
    return list(dict.fromkeys([*OPERATIONS.values(), tuple(resect)] if resect else OPERATIONS.values()))


def _operations(
    segment_ml: Array, lesion_ml: Array, resect: Sequence[int] | None
) -> Iterator[dict[str, Any]]:
    context = ResectionBasis(LiverPart(segment_ml.sum(), lesion_ml.sum()))
    for removes in offered_operations(resect):
        remnant = LiverPart(np.delete(segment_ml, removes).sum(), np.delete(lesion_ml, removes).sum())
        share = context.resection(None, removes, remnant, None).remnant_percent
        yield {
            "title": title_of(removes),
            "removes": removes,
            "remnantMl": remnant.volume_ml,
            "remnantPercent": share.value,
        }
