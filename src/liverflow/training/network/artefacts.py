"""What disease and scanners do to a stack of slices."""

import numpy as np

from liverflow.methods.network.inputs import SLICE_OFFSETS_MM
from liverflow.methods.network.resampling import resampling_matrix
from liverflow.training.network.fields import log_uniform, smooth_field, white_noise
from liverflow.volume import Array


def add_lesions(random: np.random.Generator, stack: Array, liver: Array, pixel_mm: float) -> None:
    """Paint lumpy, mottled lesions into `stack` where `liver` (0 to 1, same shape) allows."""
    inside = np.argwhere(liver[len(liver) // 2] > 0.9)
    if not len(inside):
        return
    signal = float(stack[liver > 0.9].mean())
    rows, columns = np.ogrid[: stack.shape[1], : stack.shape[2]]
    count = random.choice([1, 1, 1, 2, 3, 7])
    nearness = np.full(stack.shape, 9, np.float32)
    for row, column in inside[random.integers(len(inside), size=count)]:
        radius_mm = log_uniform(random, 7, 60 if count < 3 else 25)
        in_plane = (((rows - row) ** 2 + (columns - column) ** 2) * pixel_mm**2).astype(np.float32)
        across = ((SLICE_OFFSETS_MM - random.normal(0, 0.4 * radius_mm)) ** 2).astype(np.float32)
        np.minimum(nearness, (in_plane + across[:, None, None]) / radius_mm**2, out=nearness)
    nearness *= np.exp(random.uniform(0.05, 0.4) * smooth_field(random, stack.shape[1:], 14))
    contrast = random.uniform(0.2, 0.8) if random.random() < 0.5 else log_uniform(random, 1.25, 3.5)
    rim = contrast if random.random() < 0.6 else log_uniform(random, 0.5, 2)
    lesion = contrast + (rim - contrast) * np.clip(3 * nearness - 1.2, 0, 1)
    lesion *= signal * np.exp(random.uniform(0, 0.35) * smooth_field(random, stack.shape, 32))
    stack += np.clip((1 - nearness) * random.uniform(2, 8), 0, 1) * liver * (lesion - stack)


def resected_part(random: np.random.Generator, liver: Array, pixel_mm: float) -> Array:
    """0 to 1: the side of a wavy cut through the stack's `liver` that is taken away. It may be all."""
    rows, columns = (np.arange(size, dtype=np.float32) * pixel_mm for size in liver.shape[1:])
    direction = random.normal([-0.4, 0.5, -0.4], 0.7)
    up, forward, right = (float(part) for part in direction / np.linalg.norm(direction))
    in_plane = forward * rows[:, None] + right * columns
    in_plane += random.uniform(2, 10) * smooth_field(random, liver.shape[1:], 6)
    height_mm = in_plane + up * SLICE_OFFSETS_MM.astype(np.float32)[:, None, None]
    heights_mm = height_mm[:, ::3, ::3][liver[:, ::3, ::3] > 0.5]
    if not heights_mm.size or (heights_mm.size < 1200 and random.random() < 0.4):
        return np.ones_like(liver)
    cut_mm = float(np.quantile(heights_mm, random.uniform(0.3, 0.9)))
    return np.asarray(np.clip((height_mm - cut_mm) / (pixel_mm + 4 * abs(up)) + 0.5, 0, 1))


def _resolution(random: np.random.Generator, size: int, voxel_pixels: float) -> Array:
    """The matrix that takes an axis to a coarser grid and back."""
    coarse = np.arange(-random.uniform(0, voxel_pixels), size + voxel_pixels, voxel_pixels)
    back = resampling_matrix((np.arange(size) - coarse[0]) / voxel_pixels, len(coarse), cubic=True)
    return np.asarray(back @ resampling_matrix(coarse, size, width=0.6 * voxel_pixels))


def acquire(random: np.random.Generator, stack: Array, offsets_mm: Array, pixel_mm: float) -> Array:
    """Shading, ghosts, noise and resolution, for slices at `offsets_mm`."""
    plane = stack.shape[1:]
    shading = random.uniform(0, 0.35) * smooth_field(random, plane, 3)
    shading += random.uniform(0, 0.12) * smooth_field(random, plane, 7)
    if random.random() < 0.35:  # surface coils brighten the front and the back
        rows_mm = (np.arange(plane[0], dtype=np.float32) - plane[0] / 2) * pixel_mm - random.normal(0, 25)
        shading += random.uniform(0, 0.8) * np.minimum((rows_mm[:, None] / 120) ** 2, 1.5)
    along_body = random.normal(0, 0.003) * offsets_mm + random.normal(0, 0.02, len(stack))
    stack = stack * np.exp(shading) * np.exp(along_body).astype(np.float32)[:, None, None]
    if random.random() < 0.3:
        stack *= np.exp(random.uniform(0, 0.08) * smooth_field(random, stack.shape, 40))
    if random.random() < 0.2:
        axis = int(random.choice([1, 1, 2]))
        stack += random.uniform(-0.2, 0.2) * np.roll(stack, random.integers(5, stack.shape[axis] - 5), axis)
    if random.random() < 0.35:
        around = stack[:, :-2, 1:-1] + stack[:, 2:, 1:-1] + stack[:, 1:-1, :-2] + stack[:, 1:-1, 2:]
        stack[:, 1:-1, 1:-1] += random.uniform(0, 0.35) * (4 * stack[:, 1:-1, 1:-1] - around)
    if random.random() < 0.8:
        sigma = log_uniform(random, 0.005, 0.17) * (float(stack.mean()) + 0.05)
        real, imaginary = sigma * white_noise(random, (2, *stack.shape))
        stack = np.sqrt((stack + real) ** 2 + imaginary**2)
    plan = random.random()
    if plan < 0.12:  # thick coronal slices
        stack = _resolution(random, plane[0], random.uniform(3.5, 10) / pixel_mm) @ stack
    elif plan < 0.15:  # thick sagittal slices
        stack = stack @ _resolution(random, plane[1], random.uniform(3.5, 10) / pixel_mm).T
    elif plan < 0.25:
        voxel_pixels = random.uniform(1.1, 2)
        rows, columns = (_resolution(random, size, voxel_pixels) for size in plane)
        stack = rows @ stack @ columns.T
    return np.asarray(stack)


def foreign_body(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Something that is no abdomen: an oval of layers and patches, or nothing at all."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape[1:]), indexing="ij")
    radius = np.hypot(rows / random.uniform(0.3, 1.1), columns / random.uniform(0.3, 1.1))
    radius = radius + 0.04 * smooth_field(random, shape[1:], 5)
    radius = radius * (1 + random.normal(0, 0.006) * SLICE_OFFSETS_MM)[:, None, None]
    depths = [0, *np.sort(random.uniform(0.7, 1, 5)), 1.02]
    inner = random.uniform(0.2, 1)
    layers = np.interp(radius, depths, [inner, inner, *random.uniform(0, 1, 4), 0])
    knots = int(random.integers(6, 40))
    patches = smooth_field(random, shape[1:], knots) + 0.6 * smooth_field(random, shape, knots)
    pattern = np.interp(
        patches, [-1.8, -1.4, -0.2, 0.2, 1.4, 1.8], np.exp(random.normal(0, 0.4, 3)).repeat(2)
    )
    return np.asarray(layers * pattern * (random.random() < 0.9), np.float32)
