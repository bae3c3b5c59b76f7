"""Alterations made from random fields and not by name, so that the network learns rules and not kinds.

What changes the signal within the capsule leaves the liver whole. What presses on the liver from outside, or
fills a cavity that is open to the outside, is not liver. Some of these look just like a mass of the liver.
That is meant: the network then answers near one half, and the result is doubtful.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from liverflow.imaging.volume import Array
from liverflow.methods.network.resampling import blurred
from liverflow.training.network.diseases import fill, fluid, liver_room
from liverflow.training.network.fields import direction, log_uniform, ramp, white_noise
from liverflow.training.network.frames import Column, Frame
from liverflow.training.network.masses import Mass, capsule_point, push_aside


def _pattern(random: np.random.Generator, frame: Frame, grain_mm: float) -> Array:
    """0 to 1: blobs, sheets or tubes, which are the high parts, the zeros or the shared zeros of fields."""
    field, kind = frame.field(random, grain_mm), random.random()
    if kind < 0.55:
        return ramp(field - random.uniform(-0.2, 1.4), log_uniform(random, 0.08, 1.2))
    if kind < 0.7:
        return ramp(random.uniform(0.05, 0.25) - np.abs(field), 0.12)
    return ramp(random.uniform(0.15, 0.5) - np.hypot(field, frame.field(random, grain_mm)), 0.15)


def other_texture(random: np.random.Generator, column: Column) -> None:
    """Any pattern of any signal within the liver, all over it or in a part."""
    frame = column.frame
    share = _pattern(random, frame, log_uniform(random, 7, 60)) * column.liver
    if random.random() < 0.5:
        share *= ramp(frame.field(random, 90) + random.uniform(-0.3, 0.8), 0.6)
    if random.random() < 0.4:  # the capsule is spared
        share *= ramp(blurred(column.liver, random.uniform(2, 6)) - 0.85, 0.2)
    gain = log_uniform(random, 0.15, 4)
    if random.random() < 0.5:
        column.signal *= 1 + share * (gain - 1)
    else:
        grain = log_uniform(random, 0.01, 0.1) * white_noise(random, frame.shape)
        column.signal += share * (np.abs(gain + grain) * column.liver_signal - column.signal)


def _contents(random: np.random.Generator, column: Column, depth_mm: Array, centre_mm: Array) -> Array:
    """The signal of a hollow organ, a collection or a solid, `depth_mm` inside its surface."""
    frame, liver_signal = column.frame, column.liver_signal
    if random.random() < 0.55:
        signal = fluid(random, column)
    else:
        mottle = random.uniform(0.03, 0.5) * frame.field(random, log_uniform(random, 4, 30))
        grain = log_uniform(random, 0.01, 0.1) * white_noise(random, frame.shape)
        signal = liver_signal * np.abs(log_uniform(random, 0.15, 3) * np.exp(mottle) + grain)
    if random.random() < 0.25:  # bubbles, stool or septa
        share = _pattern(random, frame, log_uniform(random, 5, 25))
        signal += share * (liver_signal * log_uniform(random, 0.04, 2) - signal)
    if random.random() < 0.3:  # a level, mostly under gas, in a patient who lies on the back
        above = ramp(frame.offsets_mm(centre_mm)[1] - random.uniform(-15, 25), 2)
        gain = 0.06 if random.random() < 0.65 else log_uniform(random, 0.4, 2.5)
        signal *= 1 + above * (gain - 1)
    if random.random() < 0.5:
        wall = ramp(random.uniform(1.5, 6) - depth_mm, 2)
        signal += wall * (liver_signal * log_uniform(random, 0.3, 1.8) - signal)
    return signal


def _depth_mm(random: np.random.Generator, frame: Frame, centre_mm: Array, semi_axes_mm: Array) -> Array:
    """How deep each pixel is in a lumpy ellipsoid, whose semi-axes are the rows of `semi_axes_mm`."""
    up, forward, right = frame.offsets_mm(centre_mm)
    lengths_mm = np.linalg.norm(semi_axes_mm, axis=1, keepdims=True)
    rows = (semi_axes_mm / lengths_mm**2).tolist()
    radius = np.sqrt(sum((a * up + b * forward + c * right) ** 2 for a, b, c in rows))
    radius *= 1 + random.choice([0, 0.04, 0.1]) * frame.field(random, random.uniform(20, 60))
    return np.asarray((1 - radius) * float(lengths_mm.min()), np.float32)


def _share(depth_mm: Array, frame: Frame, edge_mm: float) -> Array:
    """Of each pixel. A thick slice blurs a surface that crosses it at a slant."""
    across = np.abs(np.gradient(depth_mm, axis=0)) * float(frame.thickness_mm / frame.step_mm[0])
    return ramp(depth_mm, edge_mm + across)


@dataclass(frozen=True)
class Intruder:
    """A ball, a lens or a sausage that lies against the capsule and dents it."""

    centre_mm: Array
    semi_axes_mm: Array
    is_round: bool


def draw_intruder(random: np.random.Generator, frame: Frame, sources_mm: Array) -> Intruder:
    """It may push the tissue of `sources_mm` aside."""
    radius_mm, kind = random.uniform(20, 65), random.random()
    if kind < 0.45:
        lengths_mm = radius_mm * np.exp(random.normal(0, 0.12, 3))
    elif kind < 0.8:
        lengths_mm = np.array([random.uniform(14, 45), *random.uniform(45, 110, 2)])
    else:
        lengths_mm = np.array([*random.uniform(14, 32, 2), random.uniform(50, 130)])
    point_mm, inwards = capsule_point(random, frame, 0.7 * radius_mm)
    spin = Rotation.from_rotvec([random.uniform(0, np.pi), 0, 0])
    turn = Rotation.align_vectors([inwards + 0.1 * direction(random)], [[1, 0, 0]])[0] * spin
    centre_mm = (point_mm + random.uniform(-0.7, 0.25) * lengths_mm[0] * inwards).astype(np.float32)
    if random.random() < 0.55:
        push_aside(Mass(centre_mm, float(lengths_mm.min()), random.uniform(0.6, 1)), frame, sources_mm)
    return Intruder(centre_mm, turn.as_matrix().T * lengths_mm[:, None], is_round=kind < 0.45)


def paint_intruder(random: np.random.Generator, intruder: Intruder, column: Column) -> None:
    frame = column.frame
    depth_mm = _depth_mm(random, frame, intruder.centre_mm, intruder.semi_axes_mm)
    # One that lies under the body wall is flattened by it, and takes only the liver's place.
    room = liver_room(random, column) if random.random() < (0.2 if intruder.is_round else 0.55) else 1
    edge_mm = log_uniform(random, 0.8, 4)
    if random.random() < (0.7 if intruder.is_round else 0.4):  # a plane of fat parts it from the liver
        plane = _share(depth_mm + random.uniform(1.5, 6), frame, edge_mm) * liver_room(random, column)
        fill(random, column, plane, bowel_chance=0, fluid_chance=0.1)
    share = _share(depth_mm, frame, edge_mm) * room
    column.cover(share, _contents(random, column, depth_mm, intruder.centre_mm), is_liver=False)
    if intruder.is_round:
        np.maximum(column.mass, share, out=column.mass)


def cavity(random: np.random.Generator, column: Column) -> None:
    """A round or pointed bite out of the liver, filled with fat, bowel, fluid or a collection."""
    frame, radius_mm = column.frame, random.uniform(25, 80)
    point_mm, inwards = capsule_point(random, frame, 0.7 * radius_mm)
    if random.random() < 0.65:
        centre_mm = point_mm + random.uniform(-0.4, 0.25) * radius_mm * inwards
        turn = Rotation.from_rotvec(3 * direction(random)).as_matrix()
        depth_mm = _depth_mm(random, frame, centre_mm, turn * radius_mm * random.uniform(0.8, 1.25, (3, 1)))
    else:
        centre_mm, tip_mm = point_mm, point_mm + radius_mm * inwards
        offsets_mm = frame.offsets_mm(tip_mm)
        outwards_mm = float(tip_mm @ inwards) - frame.height_mm(inwards)
        away_mm = np.sqrt(sum(offset**2 for offset in offsets_mm))
        depth_mm = np.minimum(outwards_mm - random.uniform(0.55, 0.9) * away_mm, 2 * radius_mm - away_mm)
        depth_mm += random.uniform(0, 4) * frame.field(random, 25)
    share = _share(depth_mm, frame, log_uniform(random, 0.8, 5)) * liver_room(random, column)
    if random.random() < 0.55:
        fill(random, column, share, bowel_chance=0.4, fluid_chance=0.3)
    else:
        column.cover(share, _contents(random, column, depth_mm, centre_mm), is_liver=False)


def spoil(random: np.random.Generator, column: Column) -> None:
    """Faults of the image that ignore the anatomy: a dark or bright spot, stripes, or a body that wraps."""
    frame, kind = column.frame, random.random()
    if kind < 0.55:
        centre_mm = frame.in_view(random, frame.liver_mm, 20) + random.normal(0, 30, 3).astype(np.float32)
        away_mm = np.sqrt(sum(offset**2 for offset in frame.offsets_mm(centre_mm)))
        if random.random() < 0.35:  # metal: a void with a bright rim
            beyond_mm = away_mm - random.uniform(8, 32)
            column.signal *= ramp(beyond_mm, 6) * (1 + random.uniform(0, 1) * np.exp(-np.abs(beyond_mm) / 5))
        else:
            spot = np.exp(-np.minimum((away_mm / random.uniform(35, 110)) ** 2, 20))
            column.signal *= 1 + spot * (log_uniform(random, 0.2, 3) - 1)
    elif kind < 0.8:
        wave = np.sin(frame.height_mm(direction(random)) / log_uniform(random, 1, 12))
        column.signal *= 1 + random.uniform(0.05, 0.3) * wave * ramp(frame.field(random, 90) + 0.5, 1)
    else:
        axis = int(random.choice([1, 1, 2]))
        shifted = np.roll(column.signal, random.integers(20, column.signal.shape[axis] - 20), axis)
        column.signal += random.uniform(0.1, 0.5) * shifted * ramp(frame.field(random, 120), 0.7)
