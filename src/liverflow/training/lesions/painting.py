"""Painting lesions into a column, over the scan's own noise, and things that look like them but are none."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from liverflow.imaging.grid import Box
from liverflow.imaging.volume import Array
from liverflow.training.network.fields import direction, log_uniform, ramp, smooth_field
from liverflow.training.network.frames import Column, Frame
from liverflow.training.network.masses import Mass
from liverflow.training.network.subjects import ORGAN_NUMBERS

_LARGE_RADIUS_MM = 18
_SPREAD_PER_DEVIATION = 1.48  # a normal distribution's, over its median absolute deviation


@dataclass(frozen=True)
class LesionAppearance:
    """How a lesion differs from the liver. Contrasts are shares of the liver's signal."""

    contrast: float
    edge_mm: float
    lumpiness: float
    core: float = 0.0  # added in the middle, as necrosis or a scar
    rim: float = 0.0  # added at the border, as a capsule or an enhancing ring
    halo: float = 0.0  # in the liver just around it, which is no part of the lesion
    mottle: float = 0.0
    specks: float = 0.0  # calcium, blood, or what an embolisation left


def draw_sites(random: np.random.Generator, frame: Frame) -> list[Mass]:
    """A few small lesions, a large mass with its satellites, or very many."""
    capsule_mm = frame.positions_mm(frame.subject.landmarks.capsule)
    liver_mm = frame.liver_mm
    in_field = (np.abs(liver_mm[:, 1:]) < 0.5 * frame.pixel_mm * np.array(frame.shape[1:])).all(axis=1)
    liver_mm = liver_mm[in_field] if in_field.any() else liver_mm

    def site(least_mm: float, most_mm: float) -> Mass:
        radius_mm = log_uniform(random, least_mm, most_mm)
        centre_mm = frame.in_view(random, liver_mm, radius_mm / 3)
        if random.random() < 0.15:  # just under the capsule
            nearest_mm = capsule_mm[((capsule_mm - centre_mm) ** 2).sum(axis=1).argmin()]
            depth_mm = np.linalg.norm(centre_mm - nearest_mm) + 1e-3
            centre_mm = nearest_mm + (centre_mm - nearest_mm) * min(1, 0.6 * radius_mm / depth_mm)
        pushes = radius_mm > _LARGE_RADIUS_MM and random.random() < 0.5
        return Mass(centre_mm, radius_mm, pushes * random.uniform(0.4, 0.9))

    kind = random.random()
    if kind < 0.55:
        return [site(3.5, 16) for _ in range(random.integers(1, 8))]
    if kind < 0.92:
        large = [site(15, 75)] + [site(12, 35) for _ in range(random.choice([0, 0, 1, 2]))]
        return large + [site(4, 14) for _ in range(random.choice([0, 0, 1, 3]))]
    return [site(3.5, 20) for _ in range(random.integers(10, 28))]


def _draw_look(random: np.random.Generator, *, is_ct: bool, is_large: bool) -> LesionAppearance:
    if random.random() < (0.06 if is_large else 0.15):  # a cyst
        dark = is_ct or random.random() < 0.5
        return LesionAppearance(
            -random.uniform(0.3, 0.9) if dark else random.uniform(1, 4), random.uniform(1, 3), 0.03
        )
    if is_ct:
        bright = random.random() < 0.1
        contrast = log_uniform(random, 0.08, 0.35) if bright else -log_uniform(random, 0.06, 0.55)
    else:
        bright = random.random() < 0.45
        contrast = log_uniform(random, 0.18, 2.2) if bright else -log_uniform(random, 0.14, 0.7)
    size = min(abs(contrast), 0.6) + 0.04
    core, rim, mottle, specks = random.random(4) < (
        (0.5, 0.35, 0.9, 0.12) if is_large else (0.3, 0.2, 0.5, 0.03)
    )
    core_sign = -1 if random.random() < (0.85 if is_ct else 0.6) else 1
    return LesionAppearance(
        contrast * (random.uniform(0, 0.6) if is_large and mottle and random.random() < 0.2 else 1),
        edge_mm=log_uniform(random, 1.5, 9 if is_large else 6),
        lumpiness=random.uniform(0.02, 0.2),
        core=core * core_sign * size * random.uniform(0.3, 1.3),
        rim=rim * random.choice([-1, 1]) * size * random.uniform(0.2, 0.8),
        halo=(random.random() < 0.2) * random.choice([-0.5, 1]) * size * random.uniform(0.15, 0.6),
        mottle=mottle * size * random.uniform(0.15, 0.7 if is_large else 0.45),
        specks=specks * random.uniform(0.3, 1.2),
    )


def _field(random: np.random.Generator, shape: tuple[int, ...], step_mm: Array, grain_mm: float) -> Array:
    knots = np.minimum(np.array(shape) * step_mm / grain_mm + 2, shape).astype(int)
    return smooth_field(random, shape, tuple(knots.tolist()))


def _box_around(frame: Frame, site: Mass) -> Box | None:
    reach_mm = 1.7 * site.radius_mm + 5
    spans = [np.flatnonzero(np.abs(each.ravel()) < reach_mm) for each in frame.offsets_mm(site.centre_mm)]
    return tuple(slice(span[0], span[-1] + 1) for span in spans) if all(map(len, spans)) else None


def _depth_mm(
    random: np.random.Generator, frame: Frame, site: Mass, box: Box, look: LesionAppearance
) -> list[Array]:
    """How far inside the lesion each pixel lies, at three heights within its slice."""
    offsets_mm = frame.offsets_mm(site.centre_mm)
    up, forward, right = offsets_mm[0][box[0]], offsets_mm[1][:, box[1]], offsets_mm[2][:, :, box[2]]
    shape = (up.size, forward.size, right.size)
    axes = Rotation.from_rotvec(3 * direction(random)).as_matrix() * np.exp(random.normal(0, 0.15, (3, 1)))
    lumps = _field(random, shape, frame.step_mm, site.radius_mm * random.uniform(0.6, 1.4))
    lumps += random.uniform(0, 0.4) * _field(random, shape, frame.step_mm, max(5, site.radius_mm / 4))
    radius_mm = site.radius_mm * (1 + look.lumpiness * lumps.clip(-2, 2))
    in_plane = [(a, b * forward + c * right) for a, b, c in axes.tolist()]
    return [
        radius_mm - np.sqrt(sum((a * (up + within * frame.thickness_mm) + rest) ** 2 for a, rest in in_plane))
        for within in (-0.33, 0, 0.33)
    ]


def _pattern(
    random: np.random.Generator, look: LesionAppearance, depth_mm: Array, site: Mass, step_mm: Array
) -> Array:
    """The lesion's contrast at each pixel, apart from its mean."""
    pattern = np.zeros(depth_mm.shape, np.float32)

    def field(grain_mm: float) -> Array:
        return _field(random, depth_mm.shape, step_mm, grain_mm)

    if look.core:
        core = depth_mm / site.radius_mm - random.uniform(0.15, 0.7)
        core += random.uniform(0, 0.3) * field(max(6, site.radius_mm / 2))
        pattern += look.core * ramp(core, random.uniform(0.08, 0.6))
    if look.rim:
        width_mm = random.uniform(1.5, 2.5 + site.radius_mm / 10)
        pattern += (look.rim - 0.7 * look.contrast * (look.rim * look.contrast < 0)) * ramp(
            width_mm - depth_mm, 2.5
        )
    if look.mottle:
        patches = field(log_uniform(random, 5, 8 + site.radius_mm / 2))
        patches = np.tanh(2.5 * patches) if random.random() < 0.4 else patches
        pattern += look.mottle * (0.8 * patches + 0.5 * field(random.uniform(3, 7)))
    if look.specks:
        pattern += look.specks * ramp(field(random.uniform(4, 12)) - random.uniform(0.8, 1.8), 0.6)
    return pattern


def _noise(signal: Array, liver: Array) -> tuple[Array, float, float]:
    """The scan's own noise without its vessels and edges, the liver's level, and the spread about it."""
    smooth = ndimage.uniform_filter(signal, (1, 3, 3))
    tissue = (liver > 0.9)[:, ::2, ::2]
    fine = signal - smooth
    level = float(np.median(smooth[:, ::2, ::2][tissue]))
    broad = (smooth - level) * liver
    fine_spread, broad_spread = (
        _SPREAD_PER_DEVIATION * float(np.median(np.abs(part[:, ::2, ::2][tissue]))) for part in (fine, broad)
    )
    limit = min(1.5 * broad_spread, 4 * fine_spread)
    return fine.clip(-2.5 * fine_spread, 2.5 * fine_spread) + broad.clip(-limit, limit), level, broad_spread


def paint_lesions(random: np.random.Generator, sites: list[Mass], column: Column, *, is_ct: bool) -> Array:
    """Paint them, and mark them in `column.mass`. Returns each pixel's weight, which favours small ones."""
    frame, healthy = column.frame, column.signal.copy()
    weights = np.ones(frame.shape, np.float32)
    shared = _draw_look(random, is_ct=is_ct, is_large=False)
    for site in sites:
        box = _box_around(frame, site)
        if box is None or np.count_nonzero(column.liver[box][:, ::2, ::2] > 0.9) < 8:
            continue
        is_large = site.radius_mm > _LARGE_RADIUS_MM
        alike = not is_large and random.random() < 0.5
        look = shared if alike else _draw_look(random, is_ct=is_ct, is_large=is_large)
        noise, level, spread = _noise(healthy[box], column.liver[box])
        depths_mm = _depth_mm(random, frame, site, box, look)
        edge_mm = min(look.edge_mm, 0.9 * site.radius_mm)
        share = sum(ramp(each, edge_mm) for each in depths_mm) / np.float32(3)
        if not (is_large and random.random() < 0.25):  # else it bulges through the capsule
            share *= column.liver[box]

        # What the noise would hide teaches only guessing.
        faintest = min(spread / max(level, 1e-3), 0.2) * (0.9 + 9 / site.radius_mm)
        mean = look.contrast * random.uniform(0.8, 1.2)
        if look.mottle < faintest or not is_large:
            mean = float(np.copysign(max(abs(mean), faintest), mean))
        pattern = _pattern(random, look, depths_mm[1], site, frame.step_mm)
        if not is_large:  # a pattern must not cancel a small lesion
            pattern = np.sign(mean) * np.maximum(np.sign(mean) * pattern, -1.3 * abs(mean))
            pattern *= min(1, site.radius_mm / 12)
        if random.random() < 0.12:  # vessels run on through it
            noise = (healthy[box] - level) * column.liver[box] + noise * (1 - column.liver[box])
        painted = np.abs(level * np.maximum(1 + mean + pattern, 0.04) + noise)
        if look.halo:
            halo = np.exp(np.minimum(depths_mm[1], 0) / random.uniform(2, 5)) * (
                depths_mm[1] > -0.5 * site.radius_mm - 4
            )
            column.signal[box] *= 1 + look.halo * halo * column.liver[box] * (1 - column.mass[box])
        column.signal[box] += share * (painted - column.signal[box])
        np.maximum(column.liver[box], share, out=column.liver[box])
        np.maximum(column.mass[box], share, out=column.mass[box])
        near = (depths_mm[1] > -3) & (column.mass[box] <= share)
        weights[box][near] = np.clip((22 / site.radius_mm) ** 1.4, 0.5, 8)
    return weights


def paint_gallstones(random: np.random.Generator, column: Column) -> None:
    """Stones and sludge, which make a gallbladder look like a mottled mass."""
    gallbladder = column.organs == ORGAN_NUMBERS["gallbladder"]
    if gallbladder.any():
        stones = ramp(column.frame.field(random, random.uniform(6, 16)) - random.uniform(-0.3, 1), 0.5)
        signal = column.liver_signal * random.uniform(0.1, 2)
        column.signal += gallbladder * stones * (signal - column.signal)


def paint_tubes(random: np.random.Generator, column: Column, *, is_ct: bool) -> None:
    """Winding vessels or widened ducts. In one slice they can be as round as a lesion."""
    frame = column.frame
    dark = random.random() < 0.55
    gain = -random.uniform(0.12, 0.7) if dark else log_uniform(random, 0.15, 0.5 if is_ct else 2.5)
    bends_mm = [random.uniform(2, 7) * frame.field(random, 45) for _ in range(2)]
    fork_mm = frame.in_view(random, frame.liver_mm, 10)
    tubes = np.zeros(frame.shape, np.float32)
    for _ in range(random.integers(1, 4)):
        along = direction(random)
        first = np.cross(along, direction(random))
        first /= np.linalg.norm(first)
        sides = (first, np.cross(along, first))
        across = [
            frame.height_mm(side) - side @ fork_mm + bend for side, bend in zip(sides, bends_mm, strict=True)
        ]
        length_mm = np.abs(frame.height_mm(along) - along @ fork_mm)
        radius_mm = log_uniform(random, 1.5, 6.5) * (1 - length_mm / random.uniform(90, 200))
        np.maximum(tubes, ramp(radius_mm - np.sqrt(across[0] ** 2 + across[1] ** 2), 2.5), out=tubes)
    column.signal = np.abs(column.signal + gain * column.liver_signal * tubes * column.liver)
