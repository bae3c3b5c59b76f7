"""Sorting frames into series, and a series into stacks.

A tag splits frames only where its values mark real stacks. A value that few frames have is a stray: such a
frame joins the one stack that lacks a slice at its position. Where that is in doubt, nothing is guessed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from statistics import median_low
from typing import Any, NamedTuple, TypeVar

import numpy as np

from liverflow.readers.dicom.frames import Frame
from liverflow.readers.dicom.geometry import by_position, gaps_mm, geometry_of, position_text, typical_frame

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Tag = Callable[[Frame], Any]  # None where the frame does not say
Places = list[list[Frame]]
_PLANE_TOLERANCE = 2e-3  # in direction cosines, and in millimetres of pixel spacing
_PLANES_COMPARED = 32  # a radial series has a plane for every frame
_STEP_TOLERANCE = 0.1

# Two real stacks that differ in one of these are never joined.
_DECISIVE: dict[str, Tag] = {
    "series": attrgetter("series"),
    "Frame of Reference UID": lambda frame: frame.frame_of_reference or None,
    "Image Type": lambda frame: frame.kind if frame.kind.is_stated else None,
    "Echo Number": attrgetter("contrast.echo_number"),
    "b-value": attrgetter("contrast.b_value"),
}
# These also drift within one stack, so they count only where positions repeat. The most telling come first.
_DRIFTING: dict[str, Tag] = {
    "Echo Time": attrgetter("contrast.echo_time_ms"),
    "Inversion Time": attrgetter("contrast.inversion_time_ms"),
    "Flip Angle": attrgetter("contrast.flip_angle"),
    "Temporal Position": attrgetter("timing.temporal_position"),
    "Stack ID": lambda frame: frame.timing.stack or None,
    "Acquisition Number": attrgetter("timing.acquisition"),
    "Trigger Time": attrgetter("timing.trigger_ms"),
    "Acquisition Time": lambda frame: frame.timing.acquired or None,
    "Content Time": lambda frame: frame.timing.reconstructed or None,
}
# A frame that is odd in two of these is another picture, not one with a stray value.
_WITNESSES = (*list(_DECISIVE.values())[1:], _DRIFTING["Echo Time"])


class FrameGroup(NamedTuple):
    frames: list[Frame]
    doubt: str | None = None  # why these frames could not be sorted out


class _AmbiguousError(Exception):
    """Holds a frame that a tag leaves to more than one stack."""


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def into_series(frames: list[Frame]) -> list[list[Frame]]:
    """By series UID. A file with none, or with one of its own, goes by its series number and description."""

    def label(frame: Frame) -> Hashable:
        return frame.series._replace(uid=""), frame.labels.description

    series: list[list[Frame]] = []
    loose: list[Frame] = []
    for (_, uid), own in grouped(frames, lambda frame: (frame.series.patient_key, frame.series.uid)).items():
        if uid and any(frame.position != own[0].position for frame in own):
            series.append(own)
        else:
            loose += own
    labelled = grouped(series, lambda own: label(typical_frame(own))) if loose else {}
    for shared, own in grouped(loose, label).items():
        if len(labelled.get(shared, ())) == 1:
            labelled[shared][0].extend(own)
        else:
            series.append(own)
    return series


def split_series(frames: list[Frame], pixels_of: Tag) -> list[FrameGroup]:
    """Stacks in order of echo, b-value and time. `pixels_of` is equal for frames with equal pixels."""

    def picture(part: FrameGroup) -> Hashable:
        frame = typical_frame(part.frames)
        return frame.instance.layout[:2], *(tag(frame) for tag in _DECISIVE.values())

    frames = sorted(_without_copies(frames), key=lambda frame: frame.ordinal)
    parts = [part for parallel in _by_plane(frames) for part in _separate(parallel, pixels_of)]
    pictures = grouped(parts, picture).values()
    in_order = sorted(pictures, key=lambda alike: min(f.ordinal for part in alike for f in part.frames))
    return [part for alike in in_order for part in alike]


def _without_copies(frames: list[Frame]) -> Iterator[Frame]:
    """The UID alone is not enough: some anonymisers give every file the same one."""

    def identity(frame: Frame) -> Hashable:
        uid = frame.instance.uid or id(frame.instance)
        return uid, frame.ordinal, frame.position, frame.orientation, frame.kind, frame.contrast, frame.timing

    for copies in grouped(frames, identity).values():
        yield min(copies, key=lambda frame: frame.instance.cut_short)


def _by_plane(frames: list[Frame]) -> Places:
    planes: list[tuple[tuple[float, ...], list[Frame]]] = []
    exact = grouped(frames, lambda frame: frame.orientation + frame.pixel_spacing + frame.instance.layout[:2])
    for plane, members in exact.items():
        for known, others in planes[-_PLANES_COMPARED:]:
            if all(abs(a - b) < _PLANE_TOLERANCE for a, b in zip(plane, known, strict=True)):
                others.extend(members)
                break
        else:
            planes.append((plane, members))
    return [members for _, members in planes]


def _separate(frames: list[Frame], pixels_of: Tag) -> list[FrameGroup]:
    places, doubts = by_position(frames), list[str]()
    for parts in _proposals(frames, places, pixels_of, doubts):
        if parts and len(parts[0]) < len(frames):
            return [stack for part in parts for stack in _separate(part, pixels_of)]
    return [FrameGroup(frames, doubts[0] if doubts else None)]


def _proposals(frames: list[Frame], places: Places, pixels_of: Tag, doubts: list[str]) -> Iterator[Places]:
    """Ways to split the frames or to thin them out, the surest first. Only odd series have pixels read."""

    def by_tags(tags: dict[str, Tag]) -> Iterator[Places]:
        for name, tag in tags.items():
            try:
                yield _by_value(frames, places, tag, pixels_of, decisive=tags is _DECISIVE)
            except _AmbiguousError as error:
                doubts.append(
                    f"has an image at {position_text(error.args[0].position)} "
                    f"with a stray or missing {name}, "
                    "so it is not clear where that image belongs"
                )

    yield from by_tags(_DECISIVE)
    counts = [len(place) for place in places]
    is_full = min(counts) == max(counts)
    if not is_full:
        yield _distinct(places, pixels_of)
    if median_low(counts) == 1 and 2 * counts.count(1) > len(counts):
        yield _overlaid(frames, places)
        if not doubts and not is_full:
            yield _joined(places)
        return
    yield from by_tags(_DRIFTING)
    if is_full:
        yield from (_in_turn(places, tag) for tag in _DRIFTING.values())
        if not doubts:
            yield _by_numbering(places)
        yield _distinct(places, pixels_of)


def _by_value(frames: list[Frame], places: Places, tag: Tag, pixels_of: Tag, *, decisive: bool) -> Places:
    """The real stacks that a tag marks, each with its strays; then the frames that none of them lacks."""
    parts = grouped(frames, tag)
    if len(parts) == 1:
        return []
    where = {frame: index for index, place in enumerate(places) for frame in place}
    counts = {value: Counter(map(where.get, part)) for value, part in parts.items() if value is not None}
    widest = max(map(len, counts.values()))
    least = widest / 2 if decisive and (widest > 1 or len(places) == 1) else len(places) * 2 / 3
    depths = {value: median_low(count.values()) for value, count in counts.items() if len(count) > least}
    if not depths:
        return []
    usual = {value: _usual_values(parts[value], len(counts[value]), tag) for value in depths}
    on_grid = _on_grid(places)
    homes: dict[Frame, Any] = {}
    spare, crowded = [], False
    for index, place in enumerate(places):
        real = [frame for frame in place if tag(frame) in depths]
        surplus = [frame for frame in real if counts[tag(frame)][index] > depths[tag(frame)]]
        if len(real) == len(place) and not surplus:
            continue
        seen = {pixels_of(frame) for frame in real}
        copies = grouped((frame for frame in place if tag(frame) not in depths), pixels_of)
        strays = [alike[0] for pixels, alike in copies.items() if pixels not in seen]
        room = Counter({value: depth - counts[value][index] for value, depth in depths.items()})
        if not on_grid[index] or not +room:
            spare += strays
            crowded |= bool(surplus)
            continue
        if surplus:
            raise _AmbiguousError(surplus[0])
        for frame in strays:
            fitting = [value for value in +room if all(w(frame) in known for w, known in usual[value])]
            if len(fitting) != 1:
                raise _AmbiguousError(frame)
            homes[frame] = fitting[0]
        if Counter(homes[frame] for frame in strays) - +room:
            raise _AmbiguousError(strays[0])
    # A value that fills a gap here and marks a further image there is no stray.
    adopted = set(map(tag, homes))
    if mixed := [frame for frame in spare if tag(frame) in adopted or (crowded and not decisive)]:
        raise _AmbiguousError(mixed[0])
    for frame, value in homes.items():
        parts[value].append(frame)
    stacks = [parts[value] for value in (depths if decisive else sorted(depths))]
    return stacks + list(grouped(spare, tag if decisive else bool).values())


def _usual_values(frames: list[Frame], place_count: int, other_than: Tag) -> list[tuple[Tag, set[Any]]]:
    """For each witness that is steady in these frames, the values that a frame of theirs may have."""
    usual = []
    for witness in _WITNESSES:
        steady = {value for value, n in Counter(map(witness, frames)).items() if n > place_count / 2}
        if witness is not other_than and steady:
            usual.append((witness, steady | {None}))
    return usual


def _distinct(places: Places, pixels_of: Tag) -> Places:
    """Without the slices that were sent again under other numbers or times."""
    kept = [place[0] for place in places if len(place) == 1]
    for place in (place for place in places if len(place) > 1):
        kept += (same[0] for same in grouped(place, lambda each: (each.contrast, pixels_of(each))).values())
    return [kept]


def _on_grid(places: Places) -> list[bool]:
    """Whether each position lies one usual step from its nearest neighbour."""
    gaps = gaps_mm(places)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return [not gaps.size or abs(gap / median_low(gaps.tolist()) - 1) < _STEP_TOLERANCE for gap in nearest]


def _overlaid(frames: list[Frame], places: Places) -> Places:
    """Even stacks that span much the same range, on positions that do not make one grid."""
    gaps = gaps_mm(places)
    steps = gaps / median_low(gaps.tolist() or [1])
    if np.allclose(steps, np.maximum(steps.round(), 1), atol=2 * _STEP_TOLERANCE):
        return []
    for tag in _DRIFTING.values():
        parts = list(grouped(frames, tag).values())
        wide = (len(part) > 2 and gaps_mm(by_position(part)).sum() > gaps.sum() / 1.5 for part in parts)
        if len(parts) > 1 and all(wide) and not any(geometry_of(part).fault for part in parts):
            return parts
    return []


def _joined(places: Places) -> Places:
    """One frame for each position, where breath-holds overlap: the one that continues its neighbour."""
    strides = [b[0].ordinal - a[0].ordinal for a, b in pairwise(places) if len(a) == len(b) == 1]
    start = next(index for index, place in enumerate(places) if len(place) == 1)
    kept, stride = list(places[start]), median_low(strides or [0])
    for run, step in ((places[start + 1 :], stride), (places[:start][::-1], -stride)):
        last = kept[0]
        for place in run:
            likeness = {
                frame: (
                    sum(tag(frame) == tag(last) for tag in _DRIFTING.values()),
                    frame.ordinal == last.ordinal + step,
                )
                for frame in place
            }
            best = [frame for frame in place if likeness[frame] == max(likeness.values())]
            if len(best) > 1:
                return []
            kept.append(last := best[0])
    return [kept]


def _in_turn(places: Places, tag: Tag) -> Places:
    """Stacks that follow one another in a value, though it also changes from slice to slice."""
    if any(tag(frame) is None for place in places for frame in place):
        return []
    layers = _layers(places, tag)
    return layers if all(max(map(tag, a)) < min(map(tag, b)) for a, b in pairwise(layers)) else []


def _by_numbering(places: Places) -> Places:
    layers = _layers(places, attrgetter("ordinal"))
    distinct = len({frame.ordinal for place in places for frame in place}) == len(places) * len(layers)
    even = all(len({b.ordinal - a.ordinal for a, b in pairwise(layer)}) <= 1 for layer in layers)
    return layers if distinct and even else []


def _layers(places: Places, order: Tag) -> Places:
    """The first frame at each position, then the second at each, and so on."""
    return [list(layer) for layer in zip(*(sorted(place, key=order) for place in places), strict=True)]
