"""What diffuse disease and surgery do to a column. Each alters it in place."""

from dataclasses import replace

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.network.resampling import blurred, resampling_matrix
from liverflow.training.network.fields import direction, log_uniform, ramp, white_noise
from liverflow.training.network.frames import Column, Frame, read_column
from liverflow.training.network.subjects import LIVER, SPLEEN

_FLAT_MM = 2000.0


def _beyond_cut_mm(
    random: np.random.Generator, frame: Frame, shares: tuple[float, float], radius_mm: float = _FLAT_MM
) -> Array:
    """The height over a cut, beyond which lies a share of the liver within the given range.

    What remains is domed for a positive radius, and hollow for a negative one.
    """
    normal = direction(random, (0, 0, random.choice([-1, 1]) * random.uniform(0, 1.5)))
    centre_mm, sign = frame.liver_mm.mean(axis=0) - radius_mm * normal, 1 if radius_mm > 0 else -1
    offsets_mm = frame.offsets_mm(centre_mm)
    away_mm = np.sqrt(sum(offset**2 for offset in offsets_mm)) + 1e-3
    heights_mm = sign * np.linalg.norm(frame.liver_mm - centre_mm, axis=1)
    height_mm = sign * away_mm - float(np.quantile(heights_mm, 1 - random.uniform(*shares)))
    if random.random() < 0.55:
        height_mm += random.uniform(1, 9) * frame.field(random, 45)
    return np.asarray(height_mm / (1 + frame.thickness_mm / 3 * np.abs(offsets_mm[0]) / away_mm))


def _part(random: np.random.Generator, frame: Frame) -> Array:
    """0 to 1: a lobe, a wedge or patches."""
    kind = random.random()
    if kind < 0.25:
        patches = frame.field(random, log_uniform(random, 18, 70)) - random.uniform(-0.3, 0.8)
        return ramp(patches, log_uniform(random, 0.1, 1))
    height_mm = _beyond_cut_mm(random, frame, (0.1, 0.75))
    if kind < 0.35:
        height_mm = np.minimum(height_mm, _beyond_cut_mm(random, frame, (0.4, 0.8)))
    return ramp(height_mm, log_uniform(random, 0.8, 16))


def other_signal(random: np.random.Generator, column: Column) -> None:
    """Uneven fat, perfusion or iron. Some ignore the capsule, so that the change does not draw the label."""
    share = _part(random, column.frame)
    if random.random() < 0.8:
        share *= column.liver if random.random() < 0.7 else blurred(column.liver, 2)
    gain = log_uniform(random, *((0.18, 0.75) if random.random() < 0.6 else (1.25, 3)))
    added = column.liver_signal if gain > 1 and random.random() < 0.3 else column.signal
    column.signal += share * (gain - 1) * added


def swap(random: np.random.Generator, column: Column) -> None:
    """Water and fat change places in a part of the image."""
    subject = column.frame.subject.swapped or column.frame.subject
    share = _part(random, column.frame)
    if random.random() < 0.35:
        share *= column.liver
    kind, usual = random.random(), column.liver_signal
    body = ramp(blurred(column.signal, 3) - 0.2 * usual, 0.2 * usual)
    if kind < 0.2:
        other = body * np.maximum(
            random.uniform(1.5, 2.5) * (random.uniform(0.9, 1.4) * usual - column.signal), 0.1 * usual
        )
    elif kind < 0.6:  # bright fat, and the rest near the noise
        is_fat = np.exp(-((4 * column.signal / (abs(column.palette.fat) + 0.01) - 4) ** 2)) * (
            1 - column.liver
        )
        rest = random.uniform(0.02, 0.2) * body + random.uniform(0, 0.25) * column.liver
        noise = random.uniform(0.02, 0.16) * white_noise(random, column.frame.shape)
        other = usual * np.abs(random.uniform(1, 3) * is_fat + rest + noise)
    else:
        other = read_column(column.frame, column.sources_mm, subject.paint(random), subject).signal
    column.signal += share * (random.uniform(0.5, 1.1) * other - column.signal)


def iron(random: np.random.Generator, column: Column) -> None:
    """The liver, and often the spleen, sinks towards the noise."""
    share = column.liver + (column.organs == SPLEEN) * np.float32(random.random() < 0.5)
    share = blurred(np.minimum(share, 1), random.uniform(1, 2))
    noise = column.liver_signal * random.uniform(0.01, 0.09) * white_noise(random, (2, *share.shape))
    darkened = column.signal * (1 - share * (1 - log_uniform(random, 0.04, 0.6)))
    column.signal = np.sqrt((darkened + share * noise[0]) ** 2 + (share * noise[1]) ** 2)


def fibrosis(random: np.random.Generator, column: Column) -> None:
    """Nodules, or a mesh between them."""
    pattern = column.frame.field(random, random.uniform(5, 14))
    if random.random() < 0.5:
        pattern = 2 * np.exp(-6 * pattern**2) * float(random.choice([-1, 1]))
    column.signal *= np.exp(random.uniform(0.04, 0.22) * pattern * column.liver)


def fluid(random: np.random.Generator, column: Column) -> Array:
    level = log_uniform(random, *((0.12, 0.66) if random.random() < 0.55 else (1.7, 5)))
    grain = log_uniform(random, 0.01, 0.1) * white_noise(random, column.frame.shape)
    return np.asarray(np.abs(level + grain) * column.liver_signal)


def _rim(random: np.random.Generator, column: Column, *, inner: bool) -> Array:
    """0 to 1: a layer inside or outside the capsule, mostly on the liver's right and front."""
    frame = column.frame
    width_mm, planes = random.uniform(10, 42), len(column.liver)
    inside = blurred(column.liver, width_mm / frame.pixel_mm)
    edge: Array | float = random.uniform(1, 5) / width_mm
    if random.random() < 0.6:  # over the dome too, where a slice holds both the layer and the liver
        across = resampling_matrix(np.arange(planes), planes, width=width_mm / frame.step_mm[0])
        inside = np.tensordot(across, inside, 1)
        edge += np.abs(np.gradient(inside, axis=0)) * float(frame.thickness_mm / frame.step_mm[0])
    normal = direction(random, (0.3, 0.5, 1.5))
    side = frame.height_mm(normal) - float(np.quantile(frame.liver_mm @ normal, random.uniform(0, 0.6)))
    amount = ramp(side + 15 * frame.field(random, 60), 70) if random.random() < 0.75 else np.float32(1)
    if not inner:
        share = (1 - column.liver) * ramp(inside - 0.6 + amount * random.uniform(0.4, 0.56), 0.05)
        return np.asarray(share * (column.organs <= LIVER))
    if random.random() < 0.4:
        inside += random.uniform(0.01, 0.04) * frame.field(random, 10)
    return np.asarray(
        liver_room(random, column) * ramp(0.35 + amount * random.uniform(0.35, 0.6) - inside, edge)
    )


def liver_room(random: np.random.Generator, column: Column) -> Array:
    """Mostly the liver and a little more, so that its old edge leaves no trace."""
    if random.random() < 0.3:
        return ramp(column.liver - random.uniform(0.15, 0.5), 0.3)
    return np.asarray(
        np.minimum(3 * np.maximum(blurred(column.liver, random.uniform(1, 4)), column.liver), 1)
    )


def ascites(random: np.random.Generator, column: Column) -> None:
    column.cover(_rim(random, column, inner=random.random() < 0.6), fluid(random, column), is_liver=False)


def effusion(random: np.random.Generator, column: Column) -> None:
    """Fluid in the back of the chest, which can have the shape and the signal of a dome."""
    frame = column.frame
    low_mm, high_mm = frame.liver_mm.min(axis=0), frame.liver_mm.max(axis=0)
    up_mm, forward_mm, right_mm = frame.offsets_mm((low_mm + high_mm) / 2)
    _, depth_mm, width_mm = ((high_mm - low_mm) / 2 * random.uniform(1, 1.25)).tolist()
    chest = ramp(1 - np.hypot(forward_mm / depth_mm, right_mm / width_mm), 0.03) * (up_mm > 0)
    level = ramp(random.uniform(-0.5, 0.8) * depth_mm - forward_mm, random.uniform(1, 5))
    lung = ramp(random.uniform(0.3, 0.5) - blurred(column.signal, 2) / column.liver_signal, 0.1)
    share = chest * level * lung * (column.liver < 0.3) * (column.organs <= LIVER)
    column.cover(share, fluid(random, column), is_liver=False)


def atrophy(random: np.random.Generator, column: Column) -> None:
    """The liver has shrunk away from the body wall."""
    fill(random, column, _rim(random, column, inner=True), bowel_chance=0.25)


def _bowel(random: np.random.Generator, column: Column) -> Array:
    """Fat and bowel from below the liver, with fat in place of any air or liver there."""
    frame, palette = column.frame, column.palette
    signal = palette.signal + palette.liver * (palette.fat - palette.signal)
    signal[np.abs(signal) < 0.02] = palette.fat
    drop_mm = min(float(frame.liver_mm[:, 0].min()) + random.uniform(-20, 50), 0)
    shift_mm = np.array([drop_mm, random.normal(0, 15), -random.uniform(20, 130)], np.float32)
    sources_mm = column.sources_mm + shift_mm[:, None, None, None]
    if random.random() < 0.5:
        sources_mm[0] = drop_mm + 0.4 * column.sources_mm[0]  # a short scan has little below the liver
    bowel = read_column(frame, sources_mm, replace(palette, signal=signal)).signal
    only_fat = np.clip(3 * frame.field(random, 40) + random.uniform(-7, 3), 0, 0.9)
    return np.asarray(bowel + only_fat * (abs(palette.fat) - bowel))


def _loops(random: np.random.Generator, column: Column, fat: Array) -> Array:
    """Invented bowel in the fat: a wall around gas, fluid or food."""
    pattern = column.frame.field(random, random.uniform(12, 35)) - random.uniform(0, 0.9)
    wall, content = (column.liver_signal * log_uniform(random, *ends) for ends in ((0.5, 1.5), (0.06, 3.5)))
    edge = log_uniform(random, 0.05, 0.3)
    inside = wall + ramp(pattern - random.uniform(0.15, 0.6), edge) * (content - wall)
    grain = random.uniform(0, 0.06) * column.liver_signal * white_noise(random, fat.shape)
    return np.asarray(np.abs(fat + ramp(pattern, edge) * (inside - fat) + grain))


def fill(
    random: np.random.Generator,
    column: Column,
    share: Array,
    *,
    bowel_chance: float,
    fluid_chance: float = 0.2,
) -> None:
    """Take the liver's place. With bowel by its chance; else with fluid by its chance; else with fat."""
    frame, level = column.frame, abs(column.palette.fat) * float(np.exp(random.normal(0.03, 0.12)))
    texture = random.uniform(-0.04, 0.14) * frame.field(random, log_uniform(random, 6, 30))
    signal = level * np.exp(texture + random.uniform(0, 0.1) * white_noise(random, frame.shape))
    is_fat = random.random() < 0.6  # else no black line, so that it is not the only cue
    if random.random() < bowel_chance:
        signal = _bowel(random, column) if random.random() < 0.7 else _loops(random, column, signal)
    elif 0.9 < level / column.liver_signal < 1.12 or random.random() < fluid_chance:
        signal, is_fat = fluid(random, column), False
    column.cover(share, signal, is_liver=False, is_fat=is_fat)


def resection(random: np.random.Generator, column: Column) -> None:
    """Other tissue in a part of the liver's place, or in a gap that leaves it in two pieces.

    Without this the network learns a few dozen shapes by heart, and outlines fat where a liver usually lies.
    """
    frame, kind = column.frame, random.random()
    radius_mm = _FLAT_MM if kind < 0.72 else log_uniform(random, 40, 150) * (1 if kind < 0.88 else -1)
    if kind < 0.16:
        height_mm = random.uniform(4, 16) - np.abs(_beyond_cut_mm(random, frame, (0.15, 0.6)))
    else:
        height_mm = _beyond_cut_mm(random, frame, (0.15, 0.72), radius_mm)
    room, edge_mm = liver_room(random, column), log_uniform(random, 0.7, 6)
    if random.random() < 0.3:  # omentum or a collection lines the cut
        fill(random, column, ramp(height_mm, edge_mm) * room, bowel_chance=0, fluid_chance=0.3)
        height_mm -= random.uniform(3, 14) + 2 * frame.field(random, 20)
        room = np.minimum(room, ramp(blurred(room, random.uniform(1, 8)) - 0.75, 0.3))
    fill(random, column, ramp(height_mm, edge_mm) * room, bowel_chance=0.6, fluid_chance=0.3)
