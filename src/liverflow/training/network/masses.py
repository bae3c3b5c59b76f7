"""Tumours and cysts: inside the liver, bulging out of it, and elsewhere."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from liverflow.imaging.volume import Array
from liverflow.training.network.fields import direction, log_uniform, ramp, white_noise
from liverflow.training.network.frames import Column, Frame
from liverflow.training.network.warps import pull


@dataclass(frozen=True)
class Mass:
    centre_mm: Array
    radius_mm: float
    push: float = 0.0  # the share of its radius by which it displaces tissue; it replaces the rest


@dataclass(frozen=True)
class Masses:
    """Of one kind and look."""

    members: list[Mass]
    confined: bool = False  # by the capsule
    in_liver: bool = True


def draw_masses(random: np.random.Generator, frame: Frame, *, confined: bool = False) -> Masses:
    """`confined` keeps them within whatever is left of the liver."""
    kind = 1 if confined else random.random()
    if kind < 0.52:
        return Masses([_bulging(random, frame) for _ in range(random.choice([1, 1, 1, 1, 2]))])
    if kind < 0.6:
        return Masses(_elsewhere(random, frame), in_liver=False)
    count = random.choice([1, 1, 1, 2, 3, 6, 15, 35])
    members = []
    for _ in range(count):
        radius_mm = log_uniform(random, *((14, 80) if count < 4 else (5, 28)))
        members.append(Mass(frame.in_view(random, frame.liver_mm, radius_mm / 2), radius_mm))
    return Masses(members, confined=confined or random.random() < 0.7)


def capsule_point(random: np.random.Generator, frame: Frame, reach_mm: float) -> tuple[Array, Array]:
    """A point of the capsule within reach of the planes, and the direction into the liver there."""
    point_mm = frame.in_view(random, frame.positions_mm(frame.subject.landmarks.capsule), reach_mm)
    around_mm = frame.liver_mm - point_mm
    inwards = around_mm[np.argsort((around_mm**2).sum(axis=1))[:60]].mean(axis=0)
    return point_mm, inwards / (np.linalg.norm(inwards) + 1e-6)


def _bulging(random: np.random.Generator, frame: Frame) -> Mass:
    radius_mm = random.uniform(18, 72)
    point_mm, inwards = capsule_point(random, frame, 0.7 * radius_mm)
    if random.random() < 0.4:
        depth_mm = min(random.uniform(0.05, 0.7) * radius_mm, 30)
        return Mass(point_mm + depth_mm * inwards, radius_mm, random.uniform(0.4, 0.95))
    return Mass(point_mm + random.uniform(-0.8, 0.55) * radius_mm * inwards, radius_mm)


def _elsewhere(random: np.random.Generator, frame: Frame) -> list[Mass]:
    """Near the liver but apart from it, so that a painted ball alone does not mean liver."""
    radius_mm = random.uniform(15, 48)
    centres_mm = random.normal([0, 0, -40], [20, 40, 50], (30, 3)).astype(np.float32)
    gaps_mm = np.linalg.norm(frame.liver_mm - centres_mm[:, None], axis=2).min(axis=1) - 1.12 * radius_mm - 8
    return [Mass(centres_mm[np.where(gaps_mm > 0, gaps_mm, np.inf).argmin()], radius_mm)] * int(
        gaps_mm.max() > 0
    )


def make_room(masses: Masses, frame: Frame, sources_mm: Array) -> None:
    for mass in masses.members:
        push_aside(mass, frame, sources_mm)


def push_aside(mass: Mass, frame: Frame, sources_mm: Array) -> None:
    """Push tissue outwards, keeping its volume."""
    if mass.push:
        up, forward, right = offsets_mm = frame.offsets_mm(mass.centre_mm)
        squared = (up**2 + forward**2 + 1e-3) + right**2
        room = (mass.push * mass.radius_mm) ** 3 / (squared * np.sqrt(squared))
        pull(frame, sources_mm, offsets_mm, np.cbrt(np.maximum(1 - room, 0)) - 1)


def _depth(random: np.random.Generator, masses: Masses, frame: Frame) -> tuple[Array, Array]:
    """How far each pixel is from a centre, in radii; and the share of it that lies in a mass."""
    distance, share = np.full(frame.shape, 3, np.float32), np.zeros(frame.shape, np.float32)
    lumps = 1 + random.choice([0, 0.04, 0.08, 0.14]) * frame.field(random, random.uniform(15, 45))
    edge_mm = log_uniform(random, 0.8, 6)
    for mass in masses.members:
        offsets_mm = frame.offsets_mm(mass.centre_mm)
        spans = [np.flatnonzero(np.abs(offset.ravel()) < 1.6 * mass.radius_mm + 4) for offset in offsets_mm]
        if not all(span.size for span in spans):
            continue
        box = tuple(slice(span[0], span[-1] + 1) for span in spans)
        up, forward, right = offsets_mm[0][box[0]], offsets_mm[1][:, box[1]], offsets_mm[2][:, :, box[2]]
        axes = Rotation.from_rotvec(3 * direction(random)).as_matrix() * np.exp(
            random.normal(0, 0.11, (3, 1))
        )
        length_mm = np.sqrt(sum((a * up + b * forward + c * right) ** 2 for a, b, c in axes.tolist())) + 1e-3
        blur_mm = edge_mm + frame.thickness_mm * np.abs(up) / length_mm
        if random.random() < 0.3:  # flattened against the body wall
            side = direction(random) * np.array([0.2, 1, 1], np.float32)
            height_mm = side[0] * up + side[1] * forward + side[2] * right
            length_mm = np.maximum(length_mm, height_mm + random.uniform(0.2, 0.8) * mass.radius_mm)
        length_mm *= lumps[box]
        np.minimum(distance[box], length_mm / mass.radius_mm, out=distance[box])
        np.maximum(share[box], ramp(mass.radius_mm - length_mm, blur_mm), out=share[box])
    return distance, share


def _contrast(random: np.random.Generator) -> float:
    kind = random.random()
    low, high = (0.38, 0.85) if kind < 0.42 else (0.12, 0.4) if kind < 0.5 else (1.15, 4)
    return log_uniform(random, *((0.85, 1.15) if kind > 0.9 else (low, high)))


def paint_masses(random: np.random.Generator, masses: Masses, column: Column) -> None:
    frame = column.frame
    distance, share = _depth(random, masses, frame)
    if masses.confined:
        share *= column.liver
    elif not masses.in_liver:
        share *= 1 - column.liver
    look: Array = np.full(frame.shape, _contrast(random), np.float32)
    if random.random() < 0.45:  # necrosis
        core = random.uniform(0.3, 0.85) - distance + random.uniform(0, 0.25) * frame.field(random, 16)
        look += ramp(core, random.uniform(0.05, 0.4)) * (_contrast(random) - look)
    if random.random() < 0.25:  # a capsule
        look *= 1 + ramp(distance - random.uniform(0.82, 0.93), 0.08) * (log_uniform(random, 0.45, 1.8) - 1)
    if random.random() < 0.7:
        look *= np.exp(random.uniform(0, 0.35) * frame.field(random, log_uniform(random, 5, 30)))
    if masses.confined and random.random() < 0.4:
        look *= column.signal
    else:
        grain = log_uniform(random, 0.01, 0.12) * white_noise(random, frame.shape)
        look = np.abs(look + grain) * column.liver_signal
    column.cover(share, look, is_liver=masses.in_liver)
    np.maximum(column.mass, share, out=column.mass)
