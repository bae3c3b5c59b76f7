"""Sorting a series' frames into stacks, so that no stack holds two frames at one position."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

from liverflow.readers.dicom.frames import Contrast, Frame, Timing
from liverflow.readers.dicom.geometry import by_position

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
_PLANE_TOLERANCE = 2e-3  # in direction cosines, and in millimetres of pixel spacing
_PLANES_COMPARED = 32  # a radial series has a plane for every frame


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def split_series(frames: list[Frame], same_pixels: Callable[[list[Frame]], bool]) -> Iterator[list[Frame]]:
    """Stacks in order of echo, b-value and time. Frames that cannot be told apart are left together."""
    frames = sorted(_without_copies(frames), key=lambda frame: frame.ordinal)
    for alike in grouped(frames, _what_must_match).values():
        for parallel in _by_plane(alike):
            yield from _separate(parallel, same_pixels)


def _without_copies(frames: list[Frame]) -> Iterator[Frame]:
    """The UID alone is not enough: some anonymisers give every file the same one."""

    def identity(frame: Frame) -> Hashable:
        uid = frame.instance.uid or id(frame.instance)
        return uid, frame.ordinal, frame.position, frame.orientation, frame.kind, frame.contrast, frame.timing

    for copies in grouped(frames, identity).values():
        yield min(copies, key=lambda frame: frame.instance.cut_short)


def _what_must_match(frame: Frame) -> Hashable:
    size = frame.instance.layout.rows, frame.instance.layout.columns
    return size, frame.frame_of_reference, frame.kind, frame.contrast.echo_number, frame.contrast.b_value


def _by_plane(frames: list[Frame]) -> list[list[Frame]]:
    planes: list[tuple[tuple[float, ...], list[Frame]]] = []
    for plane, members in grouped(frames, lambda frame: frame.orientation + frame.pixel_spacing).items():
        for known, others in planes[-_PLANES_COMPARED:]:
            if all(abs(a - b) < _PLANE_TOLERANCE for a, b in zip(plane, known, strict=True)):
                others.extend(members)
                break
        else:
            planes.append((plane, members))
    return [members for _, members in planes]


def _separate(frames: list[Frame], same_pixels: Callable[[list[Frame]], bool]) -> list[list[Frame]]:
    """Split by a setting only where positions repeat: times and echo times also drift within one stack."""
    places = by_position(frames)
    depth = max(map(len, places))
    if depth == 1:
        return [frames]
    is_full = len(frames) == depth * len(places)
    for field in range(len(Contrast._fields) + len(Timing._fields)):

        def setting(frame: Frame, field: int = field) -> tuple[bool, Any]:
            value = (*frame.contrast, *frame.timing)[field]
            return value is not None, value

        counts = [len(set(map(setting, place))) for place in places]
        if max(counts) == 1:
            continue
        parts = grouped(frames, setting)
        if is_full and min(counts) == depth:
            return _layers(places, setting)
        if len(parts) <= 2 * depth:  # otherwise each slice has a value of its own
            return [stack for value in sorted(parts) for stack in _separate(parts[value], same_pixels)]
    if is_full:
        layers = _layers(places, lambda frame: frame.ordinal)
        numbered_apart = len({frame.ordinal for frame in frames}) == len(frames)
        if numbered_apart and all(_evenly_numbered(layer) for layer in layers):
            return layers
    if all(len(place) == 1 or same_pixels(place) for place in places):
        return [[place[0] for place in places]]
    return [frames]


def _layers(places: list[list[Frame]], order: Callable[[Frame], Any]) -> list[list[Frame]]:
    """The first frame at each position, then the second at each, and so on."""
    return [list(layer) for layer in zip(*(sorted(place, key=order) for place in places), strict=True)]


def _evenly_numbered(layer: list[Frame]) -> bool:
    return len({after.ordinal - before.ordinal for before, after in pairwise(layer)}) <= 1
