"""Which lesion at one visit is which at another, once the two livers are aligned."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from liverflow.imaging.grid import transformed
from liverflow.imaging.volume import Array
from liverflow.segmentation.regions import Region

SLACK_MM = 10.0  # by so much, aligned livers may misplace a lesion
_INSIDE_SHARE = 0.4  # a lesion of which this much lies in another has merged into it, or split from it
_POINTS = 200

Mapper = Callable[[Array], Array]  # of columns of RAS millimetres
Stated = Mapping[int, Sequence[int]]  # for a later lesion's number, those of the earlier ones that it is


@dataclass(frozen=True)
class Match:
    """Lesions that are the same disease. One side is empty for a lesion that only the other visit has."""

    earlier: tuple[Region, ...]
    later: tuple[Region, ...]


def match_lesions(
    earlier: Sequence[Region], later: Sequence[Region], forward: Mapper, backward: Mapper, stated: Stated
) -> list[Match]:
    """What a person has stated stands, and the other lesions are matched by their places."""
    links = _stated_links(earlier, later, stated)
    rows = sorted(set(range(len(earlier))) - {row for row, _ in links})
    columns = [column for column, lesion in enumerate(later) if lesion.number not in stated]
    if rows and columns:
        found = _links(
            [earlier[row] for row in rows], [later[column] for column in columns], forward, backward
        )
        links += [(rows[row], columns[column]) for row, column in found]
    return _grouped(earlier, later, links)


def stated_matches(earlier: Sequence[Region], later: Sequence[Region], stated: Stated) -> list[Match]:
    """For livers that could not be aligned."""
    return _grouped(earlier, later, _stated_links(earlier, later, stated))


def _stated_links(
    earlier: Sequence[Region], later: Sequence[Region], stated: Stated
) -> list[tuple[int, int]]:
    rows = {lesion.number: row for row, lesion in enumerate(earlier)}
    return [
        (rows[number], column)
        for column, lesion in enumerate(later)
        for number in stated.get(lesion.number or 0, ())
    ]


def _grouped(
    earlier: Sequence[Region], later: Sequence[Region], links: Sequence[tuple[int, int]]
) -> list[Match]:
    count = len(earlier) + len(later)
    ends = np.array([(row, len(earlier) + column) for row, column in links], int).reshape(-1, 2)
    groups, group_of = connected_components(coo_array((np.ones(len(ends)), ends.T), (count, count)), False)
    members: list[tuple[list[Region], list[Region]]] = [([], []) for _ in range(groups)]
    for place, lesion in enumerate([*earlier, *later]):
        members[group_of[place]][place >= len(earlier)].append(lesion)
    return [Match(tuple(before), tuple(after)) for before, after in members]


def _links(
    earlier: Sequence[Region], later: Sequence[Region], forward: Mapper, backward: Mapper
) -> list[tuple[int, int]]:
    """One to one by distance. Each lesion that is left over then joins the one that it lies in, if any."""
    carried = [forward(_points_mm(lesion)) for lesion in earlier]
    own = [_points_mm(lesion) for lesion in later]
    centres_mm = [np.array([points.mean(axis=1) for points in side]) for side in (carried, own)]
    old_radii_mm, new_radii_mm = (
        np.array([_radius_mm(lesion) for lesion in side]) for side in (earlier, later)
    )
    apart_mm = np.linalg.norm(centres_mm[0][:, None] - centres_mm[1], axis=2)
    larger_mm, smaller_mm = (each.outer(old_radii_mm, new_radii_mm) for each in (np.maximum, np.minimum))

    # A pair is worth more the nearer its centres are, and the more alike its sizes.
    worth = np.maximum(1 - apart_mm / (SLACK_MM + larger_mm), 0) * np.sqrt(smaller_mm / larger_mm)
    links = [
        (row, column) for row, column in np.transpose(linear_sum_assignment(-worth)) if worth[row, column]
    ]

    near = apart_mm < 3 * larger_mm
    for row in set(range(len(earlier))) - {row for row, _ in links}:
        links += [(row, column) for column in _holder(carried[row], later, near[row])]
    for column in set(range(len(later))) - {column for _, column in links}:
        links += [(row, column) for row in _holder(backward(own[column]), earlier, near[:, column])]
    return links


def _holder(points_mm: Array, lesions: Sequence[Region], near: Array) -> list[int]:
    """The place of the lesion that holds most of the points, if it holds enough of them."""
    shares = {place: _share_inside(points_mm, lesions[place]) for place in np.flatnonzero(near).tolist()}
    best = sorted(shares, key=shares.__getitem__)[-1:]
    return [place for place in best if shares[place] >= _INSIDE_SHARE]


def _share_inside(points_mm: Array, lesion: Region) -> float:
    corner = np.array([[side.start] for side in lesion.box])
    voxels = np.rint(transformed(np.linalg.inv(lesion.labels.affine), points_mm)).astype(int) - corner
    in_box = ((voxels >= 0) & (voxels < np.reshape(lesion.cropped.shape, (3, 1)))).all(axis=0)
    return float(np.count_nonzero(lesion.cropped[tuple(voxels[:, in_box])]) / len(in_box))


def _points_mm(lesion: Region) -> Array:
    """Some of its voxels, evenly spread."""
    voxels = np.flatnonzero(lesion.cropped)
    chosen = voxels[np.linspace(0, len(voxels) - 1, min(len(voxels), _POINTS)).astype(int)]
    corner = [[side.start] for side in lesion.box]
    return transformed(
        lesion.labels.affine, np.unravel_index(chosen, lesion.cropped.shape) + np.array(corner)
    )


def _radius_mm(lesion: Region) -> float:
    return float(np.cbrt(1000 * lesion.voxel_count * lesion.labels.voxel_ml * 3 / (4 * np.pi)))
