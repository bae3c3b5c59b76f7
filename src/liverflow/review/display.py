"""What the page is told of the queue and of an open case, as JSON values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from liverflow.findings import Finding
from liverflow.grid import bounding_box
from liverflow.operations import OPERATIONS
from liverflow.review.case import Case
from liverflow.review.history import Patch, unpacked
from liverflow.review.strokes import TARGETS
from liverflow.store.rows import Row
from liverflow.structures import STRUCTURES
from liverflow.volume import Array
from liverflow.writers.report import meshes, viewer
from liverflow.writers.report.outlines import REMOVED, Outline, in_drawing_order, is_union
from liverflow.writers.report.pages import render_page
from liverflow.writers.report.view import View

TEMPLATES = Path(__file__).parent / "templates"


def entry(row: Row, *, unsaved: bool) -> dict[str, Any]:
    return {
        "id": row.folder,
        "name": row.input,
        "details": row.details,
        "status": "edited" if row.mask == "edited" else row.status,
        "volumeMl": row.volume_ml,
        "intervalMl": row.volume_interval_ml,
        "cause": row.cause,
        "words": row.search_words,
        "verdict": row.verdict,
        "note": row.review_note,
        "unsaved": unsaved,
    }


def scene(case: Case) -> dict[str, Any]:
    return viewer.scene(_view(case)) | {"unscaled": case.scan.source.is_picture}


def surfaces(case: Case, removes: Sequence[int]) -> list[dict[str, Any]]:
    view = _view(case)
    if removes and "segments" in view.layers:
        removed = np.isin(view.layers["segments"], removes).view(np.uint8)
        view = replace(view, layers={**view.layers, REMOVED.name: removed})
    return meshes.surfaces(view.thinned(viewer.MOST_VOXELS))


def state(case: Case) -> dict[str, Any]:
    """All that an edit, a save or a verdict may change, but the labels themselves."""
    history, record = case.history, case.contents.record
    layers = {name: labels for name, labels in history.layers.items() if name == "liver" or labels.any()}
    targets = {n: row.title for n, row in TARGETS.items() if n in layers or row.role == "lesion"}
    volumes = _volumes(layers, case.scan.voxel_ml, record["options"].get("resect"))
    if case.scan.is_slice:  # it has only a liver, and that has no volume
        targets, volumes["volumes"][0]["ml"] = {"liver": targets["liver"]}, None
    return {
        "revision": case.revision,
        "regions": [asdict(outline) for outline in _view(case).outlines],
        "targets": targets,
        "canUndo": bool(history.done),
        "canRedo": bool(history.undone),
        "canRestore": case.automatic_path is not None,
        "isEstimate": case.has_estimated_segments,
        "rebased": case.rebased,
        "resect": record["options"].get("resect") or [],
        "review": None if case.contents.edited else record.get("review"),
        "findings": render_page("findings.html", TEMPLATES, findings=_findings(case)).decode(),
        **volumes,
    }


def liver_ml_after(case: Case, patches: Sequence[Patch]) -> float | None:
    if case.scan.is_slice:
        return None
    liver = case.history.layers["liver"]
    changes = [unpacked(each)[1] for each in patches if each["layer"] == "liver"]
    gained = sum(np.count_nonzero(values == 2) - np.count_nonzero(values == 1) for values in changes)
    return float((np.count_nonzero(liver) + gained) * case.scan.voxel_ml)


def _view(case: Case) -> View:
    layers = dict(case.history.layers)
    drawn = (row for row in STRUCTURES.values() if row.group in layers and not is_union(row))
    return replace(case.view, layers=layers, outlines=in_drawing_order(map(Outline.of, drawn)))


def _findings(case: Case) -> list[tuple[str | None, Finding]]:
    record = case.contents.record
    regions = {None: record, **record.get("structures", {})} if not case.contents.edited else {}
    titles: dict[Finding, str | None] = {}
    for name, region in regions.items():
        for each in region["findings"]:
            finding = Finding(each["code"], each["message"], (at := each.get("position_mm")) and tuple(at))
            titles.setdefault(finding, STRUCTURES[name].title if name in STRUCTURES else name)
    return [(title, finding) for finding, title in titles.items()]


def _volumes(layers: Mapping[str, Array], voxel_ml: float, resect: Sequence[int] | None) -> dict[str, Any]:
    def by_label(labels: Array) -> Array:
        return np.bincount(labels.T[labels.T != 0], minlength=256) * voxel_ml  # in the order of memory

    boxes = {name: bounding_box(labels != 0) for name, labels in layers.items()}
    volumes_ml = {name: by_label(layers[name][box]) for name, box in boxes.items()}
    rows = (row for row in STRUCTURES.values() if row.group in layers and not is_union(row))
    volumes = [
        {
            "title": row.title,
            "colour": row.colour,
            "layer": row.group,
            "ml": volumes_ml[row.group or ""][row.labels[0]],
        }
        for row in rows
    ]
    if "segments" not in layers:
        return {"volumes": volumes, "operations": []}
    lesion_ml = np.zeros(256)
    if box := boxes.get("lesion"):
        lesion_ml = by_label(layers["segments"][box] * layers["lesion"][box])
    return {"volumes": volumes, "operations": list(_operations(volumes_ml["segments"], lesion_ml, resect))}


def _operations(
    segment_ml: Array, lesion_ml: Array, resect: Sequence[int] | None
) -> Iterator[dict[str, Any]]:
    titles = {removes: name.replace("-", " ").capitalize() for name, removes in OPERATIONS.items()}
    if resect:
        titles.setdefault(tuple(resect), f"Segments {', '.join(map(str, resect))}")
    working_ml = segment_ml - lesion_ml
    for removes, title in titles.items():
        remnant_ml, remnant_working_ml = (np.delete(each, removes).sum() for each in (segment_ml, working_ml))
        percent = 100 * remnant_working_ml / (working_ml.sum() or 1)
        yield {"title": title, "removes": removes, "remnantMl": remnant_ml, "remnantPercent": percent}
