"""A stack's order and affine, from its frames' positions alone."""

from dataclasses import dataclass
from functools import lru_cache, partial
from statistics import median_low, mode

import numpy as np

from liverflow.imaging.slice_names import names_in_a_pacs
from liverflow.imaging.volume import Array, SizeConflict
from liverflow.readers.dicom.frames import Frame
from liverflow.readers.space import LPS_TO_RAS, affine_of, size_conflict

_SAME_POSITION_MM = 0.2
# How far a slice may lie from the even grid: positions are rounded, by some scanners to 0.1 mm.
_JITTER_MM, _JITTER_IN_STEPS = 0.15, 0.1


@dataclass(frozen=True)
class Geometry:
    frames: list[Frame]  # one for each position, along the normal of their plane
    affine: Array
    fault: str | None  # why the frames are not one evenly spaced volume
    typical: Frame


def by_position(frames: list[Frame]) -> list[list[Frame]]:
    """Parallel frames gathered by their position along the normal, in its order."""
    heights = np.array([frame.position for frame in frames]) @ _normal(frames[0])
    order = np.argsort(heights, kind="stable")
    tolerance = min(_SAME_POSITION_MM, min(frames[0].pixel_spacing) / 2)
    starts = np.flatnonzero(np.diff(heights[order]) > tolerance) + 1
    return [[frames[index] for index in place] for place in np.split(order, starts)]


def gaps_mm(places: list[list[Frame]]) -> Array:
    heights: Array = np.array([place[0].position for place in places]) @ _normal(places[0][0])
    return np.diff(heights)


def typical_frame(frames: list[Frame]) -> Frame:
    """The first frame with the commonest values, which speaks for all: a few may have stray ones."""
    values = [(frame.kind, frame.contrast, frame.labels, frame.series.number) for frame in frames]
    return frames[values.index(mode(values))]


def geometry_of(frames: list[Frame], doubt: str | None = None) -> Geometry:
    places = by_position(frames)
    ordered = [place[0] for place in places]
    first, positions = ordered[0], np.array([frame.position for frame in ordered])
    directions = np.reshape(first.orientation, (2, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lone_step = _normal(first) * (first.thickness_mm if 0 < first.thickness_mm < 100 else 1)
    # From the ends, which averages out the rounding. A tilted stack keeps its shear.
    step = (positions[-1] - positions[0]) / (len(places) - 1) if len(places) > 1 else lone_step
    axes = np.array([directions[0] * first.pixel_spacing[1], directions[1] * first.pixel_spacing[0], step])
    fault = _repeats(places) or (_unevenness(ordered, positions, step) if len(places) > 1 else None)
    return Geometry(
        ordered, LPS_TO_RAS @ affine_of(axes, positions[0]), doubt or fault, typical_frame(ordered)
    )


def step_conflict(geometry: Geometry) -> SizeConflict | None:
    """Spacing Between Slices, as most slices give it, against the step between their positions."""
    stated_mm = median_low(frame.stated_step_mm for frame in geometry.frames)
    thickness_mm = median_low(frame.thickness_mm for frame in geometry.frames)
    if geometry.fault or not stated_mm or len(geometry.frames) == 1:
        return None
    against = partial(size_conflict, "slice positions", geometry.affine, "Spacing Between Slices")
    # Some scanners store the gap between slices there, instead of the distance between their centres.
    if stated_mm < thickness_mm / 2 and not against(np.array([stated_mm + thickness_mm])):
        return None
    return against(np.array([stated_mm]))


def _normal(frame: Frame) -> Array:
    return _unit_normal(frame.orientation)


@lru_cache(maxsize=64)
def _unit_normal(orientation: tuple[float, ...]) -> Array:
    normal = np.cross(orientation[:3], orientation[3:])
    return np.asarray(normal / np.linalg.norm(normal))


def _repeats(places: list[list[Frame]]) -> str | None:
    fewest, most = min(places, key=len), max(places, key=len)
    if len(most) == 1:
        return None
    if len(fewest) < len(most):
        return (
            f"has {len(most)} images at {position_text(most[0].position)} but {len(fewest)} at "
            f"{position_text(fewest[0].position)}: a slice is missing or does not belong"
        )
    return f"has {len(most)} images at each position, and nothing in the headers tells them apart"


def _unevenness(frames: list[Frame], positions: Array, step: Array) -> str | None:
    gaps = np.diff(positions @ _normal(frames[0]))
    usual_mm = float(np.percentile(gaps, 50, method="lower"))
    widest = int(gaps.argmax())
    if gaps[widest] > 1.5 * usual_mm:
        expected = positions[widest] + np.diff(positions, axis=0)[widest] * usual_mm / gaps[widest]
        names = names_in_a_pacs([(f.instance, f.instance_number, f.index + 1) for f in frames])
        gap = f"the gap between {names[widest]} and {names[widest + 1]}" if names else "the gap there"
        return (
            f"has a slice missing at {position_text(expected)}: {gap} is "
            f"{gaps[widest]:.3g} mm, where the usual step is {usual_mm:.3g} mm"
        )
    errors_mm = np.linalg.norm(positions - positions[0] - np.outer(range(len(positions)), step), axis=1)
    worst = int(errors_mm.argmax())
    if errors_mm[worst] > max(_JITTER_MM, _JITTER_IN_STEPS * usual_mm):
        return (
            f"is not evenly spaced: the slice at {position_text(positions[worst])} "
            f"lies {errors_mm[worst]:.2g} mm "
            "from its place"
        )
    return None


def position_text(position: Array | tuple[float, ...]) -> str:
    return "position ({:.1f}, {:.1f}, {:.1f}) mm".format(*position)
