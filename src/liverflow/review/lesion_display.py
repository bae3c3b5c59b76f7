"""What the page is told of a case's lesions, and of those at the visit before."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.measurements.lesions import LesionFigures, lesion_figures
from liverflow.review.case import Case
from liverflow.review.lesion_history import LAYERS
from liverflow.review.lesions import shown
from liverflow.segmentation.regions import LabelMap, Region
from liverflow.store.lesion_pairs import visit_pairs
from liverflow.store.rows import Row
from liverflow.writers.report.lesions import LesionMark
from liverflow.writers.report.outlines import placed_mask
from liverflow.writers.wording import lesion_volume

_FIGURES: WeakKeyDictionary[LabelMap, LesionFigures] = WeakKeyDictionary()  # so an edit measures only its own


def _figures(lesion: Region, grid: Volume) -> LesionFigures:
    if lesion.labels not in _FIGURES:
        _FIGURES[lesion.labels] = lesion_figures(lesion, grid, None)
    return _FIGURES[lesion.labels]


def marks(case: Case) -> list[LesionMark]:
    grid = case.view.image
    return [
        LesionMark(each, _figures(each, grid), placed_mask(each, grid), "")
        for each in shown(case.history.lesions)
    ]


def listed(case: Case, lesion: Region) -> dict[str, Any]:
    figures = _figures(lesion, case.view.image)
    return {
        "number": lesion.number,
        "standing": lesion.standing,
        "ml": lesion.voxel_count * case.scan.voxel_ml,
        "diameterMm": float(np.linalg.norm(np.subtract(*figures.diameter_ends_mm))),
        "positionMm": figures.position_mm,
        "follows": lesion.follows,
    }


def _is_replaced(case: Case, lesion: Region) -> bool:
    """Whether it was joined to another, or another was marked in its place."""
    if lesion.standing != "dismissed":
        return False
    voxel = case.view.voxel_at(_figures(lesion, case.view.image).position_mm)
    return any(case.history.layer(name)[tuple(voxel)] for name in LAYERS)


def state(case: Case) -> dict[str, Any] | None:
    """A single slice has no lesions."""
    if case.scan.is_slice:
        return None
    lesions = case.history.lesions
    models = [lesion.origin.model for lesion in shown(lesions) if lesion.origin.model]
    return {
        "list": [
            listed(case, lesions[number])
            for number in sorted(lesions)
            if not _is_replaced(case, lesions[number])
        ],
        "checked": case.history.is_checked and all(each.standing != "candidate" for each in lesions.values()),
        "licence": models[0].licence if models else None,
    }


def visit_before(directory: Path, rows: Sequence[Row], folder: str) -> dict[str, Any] | None:
    """The latest earlier visit with confirmed lesions, and the matches that were made for the saved ones."""
    pairs = [pair for pair in visit_pairs(rows) if pair.later.row.folder == folder and pair.before]
    if not pairs:
        return None
    pair, comparison = pairs[-1], pairs[-1].comparison(directory)
    return {
        "visit": pair.earlier.row.visit,
        "lesions": [
            {
                "number": number,
                "uid": lesion.tracking_uid,
                "words": f"{number}: {lesion_volume(lesion.imaged_volume_ml or 0)}, {lesion.diameter_image}",
            }
            for number, lesion in pair.before.items()
        ],
        "matches": {
            number: [pair.before[earlier].tracking_uid for earlier in link.earlier]
            for link in (comparison.links if comparison else ())
            for number in link.later
        },
    }
