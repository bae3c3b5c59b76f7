"""Comparing the lesions of a batch's visits: aligning the livers, matching, and drawing each pair."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from liverflow.alignment import align
from liverflow.errors import InputError
from liverflow.imaging.grid import transformed
from liverflow.imaging.volume import Array, Volume
from liverflow.measurements.lesion_matching import Match, match_lesions, stated_matches
from liverflow.results.record import LesionRecord, encoded
from liverflow.segmentation.regions import Region
from liverflow.store.lesion_changes import LesionChange, lesion_changes
from liverflow.store.lesion_pairs import Comparison, Link, VisitPair, is_comparable, visit_pairs
from liverflow.store.rows import Row
from liverflow.store.workspace import Workspace
from liverflow.system.files import writing
from liverflow.writers.report.lesion_pictures import LesionPictures
from liverflow.writers.report.pages import render_page

_LEAST_FIELD_MM = 80.0


@dataclass(frozen=True)
class VisitRegions:
    """A visit's scan and its stored regions."""

    scan: Volume
    regions: Sequence[Region]

    def lesions(self, numbers: Sequence[int]) -> list[Region]:
        by_number = {region.number: region for region in self.regions if region.structure.role == "lesion"}
        if missing := set(numbers) - by_number.keys():
            raise InputError(f"lesion {min(missing)} has changed meanwhile")
        return [by_number[number] for number in numbers]

    def shows(self, position_mm: Array) -> bool:
        voxel = transformed(np.linalg.inv(self.scan.affine), position_mm)[:, 0]
        return bool(((voxel >= 0) & (voxel <= np.subtract(self.scan.shape, 1))).all())


def compare(
    directory: Path, rows: Sequence[Row], read: Callable[[str], VisitRegions], only: str | None
) -> bool:
    """Write the files of each pair that lacks them and whose scans are at hand. Says if there was any."""
    read, has_written = lru_cache(2)(read), False
    for pair in visit_pairs(rows):
        is_wanted = all(map(is_comparable, pair.rows)) and only in (None, *(row.folder for row in pair.rows))
        if not is_wanted or pair.comparison(directory):
            continue
        with suppress(InputError):  # its rows then say that it has not been compared
            comparison, page = _compared(pair, *(read(row.folder or "") for row in pair.rows))
            with writing(directory):
                (directory / pair.name).parent.mkdir(exist_ok=True)
            Workspace(directory).write(directory / f"{pair.name}.html", page)
            Workspace(directory).write(directory / f"{pair.name}.json", encoded(comparison))
            has_written = True
    return has_written


def _compared(pair: VisitPair, earlier: VisitRegions, later: VisitRegions) -> tuple[Comparison, bytes]:
    before, after = earlier.lesions(list(pair.before)), later.lesions(list(pair.after))
    livers = earlier.regions[0], later.regions[0]
    alignment = align(earlier.scan, livers[0].mask, later.scan, livers[1].mask, between_visits=True)
    warp = alignment.warp if alignment.fits else None
    if warp:
        matches = match_lesions(before, after, warp.forward, warp.backward, pair.stated)
    else:
        matches = stated_matches(before, after, pair.stated)

    links, places = [], []
    for match in matches:
        numbers = _numbers(match.earlier), _numbers(match.later)
        old_mm, new_mm = _place_mm(pair.before, numbers[0]), _place_mm(pair.after, numbers[1])
        if warp and old_mm is None and new_mm is not None:
            old_mm = warp.backward(new_mm)
        elif warp and new_mm is None and old_mm is not None:
            new_mm = warp.forward(old_mm)
        is_imaged = old_mm is None or new_mm is None or (earlier.shows(old_mm) and later.shows(new_mm))
        links.append(Link(*numbers, is_imaged))
        places.append((old_mm, new_mm))
    comparison = Comparison(alignment.fits, tuple(links))
    return comparison, _page(pair, lesion_changes(pair, comparison), matches, places, (earlier, later))


def _numbers(lesions: Sequence[Region]) -> tuple[int, ...]:
    return tuple(lesion.number or 0 for lesion in lesions)


def _place_mm(lesions: dict[int, LesionRecord], numbers: Sequence[int]) -> Array | None:
    """Of the largest, as a column."""
    largest = max(
        (lesions[number] for number in numbers), key=lambda each: each.imaged_volume_ml or 0, default=None
    )
    return None if largest is None else np.reshape(largest.position_mm, (3, 1))


def _page(
    pair: VisitPair,
    changes: Sequence[LesionChange],
    matches: Sequence[Match],
    places: Sequence[tuple[Array | None, Array | None]],
    visits: tuple[VisitRegions, VisitRegions],
) -> bytes:
    cameras = [LesionPictures(visit.scan, visit.regions[0]) for visit in visits]
    cards = []
    for change, match, both_mm in zip(changes, matches, places, strict=False):
        field_mm = max(
            _LEAST_FIELD_MM, *(1.8 * (mm or 0) for mm in (change.from_diameter_mm, change.to_diameter_mm))
        )
        pictures = [
            camera.around(place_mm[:, 0], field_mm, lesions)
            if place_mm is not None and visit.shows(place_mm)
            else None
            for camera, visit, place_mm, lesions in zip(
                cameras, visits, both_mm, (match.earlier, match.later), strict=True
            )
        ]
        cards.append((change, pictures, field_mm))
    return render_page("lesion_pairs.html", pair=pair, cards=cards, total=changes[-1])
