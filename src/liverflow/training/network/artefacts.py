"""What scanners do to a column."""

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.methods.network.resampling import blurred, resampling_matrix
from liverflow.training.network.fields import direction, log_uniform, ramp, white_noise
from liverflow.training.network.frames import Column, Frame
from liverflow.training.network.subjects import ORGAN_NUMBERS

_SOLID_ORGANS = [ORGAN_NUMBERS[name] for name in ("spleen", "kidney")]


def _resolution(random: np.random.Generator, size: int, voxel_pixels: float) -> Array:
    """The matrix that takes an axis to a coarser grid and back."""
    coarse = np.arange(-random.uniform(0, voxel_pixels), size + voxel_pixels, voxel_pixels)
    back = resampling_matrix((np.arange(size) - coarse[0]) / voxel_pixels, len(coarse), cubic=True)
    return np.asarray(back @ resampling_matrix(coarse, size, width=0.6 * voxel_pixels))


def _noisy(random: np.random.Generator, planes: Array, sigma: float) -> Array:
    real, imaginary = sigma * white_noise(random, (2, *planes.shape))
    return np.asarray(np.sqrt((planes + real) ** 2 + imaginary**2))


def motion(random: np.random.Generator, column: Column) -> None:
    """Peristalsis and the heartbeat turn what is sharp on CT into smooth patches, much like masses."""
    frame, signal = column.frame, column.signal
    solid = np.maximum(column.liver.clip(0, 1), np.isin(column.organs, _SOLID_ORGANS))
    loose = 1 - solid
    width_pixels = random.uniform(2.5, 7) / frame.pixel_mm
    smooth = blurred(signal * loose, width_pixels) / (blurred(loose, width_pixels) + 1e-3)
    smooth *= np.exp(random.uniform(0, 0.3) * frame.field(random, log_uniform(random, 8, 30)))
    depth = blurred((signal > 0).astype(np.float32), 30 / frame.pixel_mm)
    if random.random() < 0.5:  # loops that are full of fluid or stool
        loops = ramp(frame.field(random, random.uniform(14, 30)) - random.uniform(0.8, 1.5), 0.9)
        contents = column.liver_signal * log_uniform(random, 0.7, 4.5)
        smooth += loops * ramp(depth - 0.97, 0.05) * (contents - smooth)
    moving = ramp(frame.field(random, 70) + random.uniform(-0.3, 1.3), 1) * ramp(depth - 0.7, 0.3)
    column.signal += moving * loose**2 * (smooth - signal)


def acquire(random: np.random.Generator, planes: Array, frame: Frame) -> Array:
    """Shading, ghosts, noise and resolution."""
    up_mm, forward_mm, _ = frame.axes_mm
    shading = random.uniform(0, 0.3) * frame.field(random, 200)
    shading += random.uniform(0, 0.1) * frame.field(random, 45)
    if random.random() < 0.35:  # surface coils brighten the front and the back
        shading += random.uniform(0, 1.1) * np.minimum(((forward_mm - random.normal(0, 25)) / 120) ** 2, 1.5)
    shading += random.normal(0, 0.002) * up_mm + random.normal(0, 0.02, up_mm.shape).astype(np.float32)
    if random.random() < 0.25:
        shading += random.uniform(0, 0.08) * frame.field(random, 6)
    planes = planes * np.exp(shading)
    if random.random() < 0.2:
        axis = int(random.choice([1, 1, 2]))
        planes += random.uniform(-0.2, 0.2) * np.roll(
            planes, random.integers(5, planes.shape[axis] - 5), axis
        )
    if random.random() < 0.4:
        around = planes[:, :-2, 1:-1] + planes[:, 2:, 1:-1] + planes[:, 1:-1, :-2] + planes[:, 1:-1, 2:]
        planes[:, 1:-1, 1:-1] += random.uniform(0, 0.3) * (4 * planes[:, 1:-1, 1:-1] - around)
    if random.random() < 0.7:
        planes = _noisy(random, planes, log_uniform(random, 0.005, 0.17) * (float(planes.mean()) + 0.05))
    plan, (_, height, width) = random.random(), frame.shape
    if plan < 0.09:  # thick coronal slices
        planes = _resolution(random, height, random.uniform(3.5, 10) / frame.pixel_mm) @ planes
    elif plan < 0.11:  # thick sagittal slices
        planes = planes @ _resolution(random, width, random.uniform(3.5, 10) / frame.pixel_mm).T
    elif plan < 0.19:
        voxel_pixels = random.uniform(1.1, 2)
        planes = (
            _resolution(random, height, voxel_pixels) @ planes @ _resolution(random, width, voxel_pixels).T
        )
    return np.asarray(planes)


def end_field(random: np.random.Generator, column: Column) -> None:
    """The image ends inside the body: at a slab's side, at a round or oblique edge, or by fading to noise."""
    frame, kind = column.frame, random.random()
    if kind < 0.45:
        across = np.abs(frame.axes_mm[random.choice([1, 1, 1, 2])] - random.normal(0, 45))
        gain = (across < random.uniform(30, 110)).astype(np.float32)
    elif kind < 0.6:
        _, forward_mm, right_mm = frame.offsets_mm(random.normal([0, 0, -45], 30).astype(np.float32))
        gain = ramp(random.uniform(90, 170) - np.hypot(forward_mm, right_mm), 1)
    else:
        width_mm = 1 if kind < 0.75 else random.uniform(10, 70)
        gain = ramp(frame.height_mm(direction(random)) + random.uniform(0, 80), width_mm)
    column.signal *= gain
    if kind >= 0.75 or random.random() < 0.1:
        column.signal = _noisy(random, column.signal, random.uniform(0.02, 0.12) * column.liver_signal)
    for labels in (column.liver, column.organs, column.mass):
        labels *= gain > 0.15


def foreign_body(random: np.random.Generator, frame: Frame) -> Array:
    """Something that is no abdomen: an oval of layers and patches, or nothing at all."""
    up_mm, forward_mm, right_mm = frame.axes_mm
    radius = np.hypot(forward_mm / random.uniform(40, 130), right_mm / random.uniform(40, 130))
    radius = (radius + 0.04 * frame.field(random, 60)) * np.exp(random.normal(0, 0.004) * up_mm)
    depths = [0, *np.sort(random.uniform(0.7, 1, 5)), 1.02]
    inner = random.uniform(0.2, 1)
    layers = np.interp(radius, depths, [inner, inner, *random.uniform(0, 1, 4), 0])
    patches = frame.field(random, log_uniform(random, 6, 45))
    pattern = np.interp(
        patches, [-1.5, -1.2, -0.2, 0.2, 1.2, 1.5], np.exp(random.normal(0, 0.4, 3)).repeat(2)
    )
    return np.asarray(layers * pattern * (random.random() < 0.9), np.float32)
