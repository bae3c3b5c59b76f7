"""These kinds are faults of the scan, which leave the true liver as it was."""

import numpy as np
from scipy import fft

from .fields import ramp
from .warps import warp


def breathing_ghosts(canvas):
    """Breathing during the scan blurs the body and repeats its wall along the phase direction."""
    random = canvas.random
    # Ghosts reach the air around the body, so the whole field of view is transformed.
    image = np.asarray(canvas.patient.image, np.float32)
    rows, slices = image.shape[1:]
    frequency_per_mm = fft.rfftfreq(rows, canvas.spacing_mm[1])[:, None]
    line = np.arange(len(frequency_per_mm))[:, None]
    phase = 2 * np.pi * line / random.uniform(4.5, 9) + random.uniform(0, 2 * np.pi, slices)
    breath = np.sin(phase + np.cumsum(random.normal(0, 0.25, phase.shape), axis=0))
    severity = random.uniform(0.25, 0.85)
    change = np.exp(-2j * np.pi * frequency_per_mm * 3.2 * severity * breath)
    change *= 1 + 0.28 * severity * np.roll(breath, 1, axis=0) * ramp(line, 1, 7)
    canvas.background = np.abs(fft.irfft(fft.rfft(image, axis=1) * change.astype(np.complex64), rows, axis=1))
    canvas.image = canvas.background[canvas.box]


def dielectric_shading(canvas):
    """A standing wave darkens the front of the liver, the coil brightens one side, and noise rises."""
    random = canvas.random
    image = np.asarray(canvas.patient.image, np.float32)
    column, row = np.indices(image.shape[:2], np.float32, sparse=True)
    x_mm = (column - canvas.box[0].start) * canvas.spacing_mm[0]
    y_mm = (row - canvas.box[1].start) * canvas.spacing_mm[1]
    x_mm -= canvas.liver_quantile_mm(0, random.uniform(0.1, 0.5))
    y_mm -= canvas.liver_quantile_mm(1, random.uniform(0.5, 0.9))
    hole = np.exp(-(x_mm**2 + 1.4 * y_mm**2) / (2 * random.uniform(45, 75) ** 2))
    gain = (1 - random.uniform(0.45, 0.78) * hole) * np.exp(random.uniform(-0.4, 0.4) * np.tanh(x_mm / 120))
    noise_level = canvas.liver_level * random.uniform(0.03, 0.08)
    real, imaginary = noise_level * random.standard_normal((2, *image.shape), dtype=np.float32)
    canvas.background = np.hypot(image * gain[..., None] + real, imaginary)
    canvas.image = canvas.background[canvas.box]


def metal_implant(canvas):
    """Metal beside the liver leaves a void, which is larger on gradient echo, and a bright pile-up."""
    random = canvas.random
    _, y_mm, z_mm = canvas.axes_mm
    beside = (canvas.liver_mm < -3) & (canvas.liver_mm > -10) & (y_mm > canvas.spine_mm[1] + 25)
    centre_mm = canvas.pick(beside & (z_mm < canvas.liver_quantile_mm(2, 0.6)))
    radius_mm = random.uniform(12, 26) * canvas.signal((0.7, 0.88 if canvas.is_opposed else 1))
    distance_mm = canvas.distance_mm(centre_mm) + 1
    x_mm, _, up_mm = canvas.offsets_mm(centre_mm)
    falloff = (radius_mm / distance_mm) ** 3
    dipole = falloff * (3 * (up_mm / distance_mm) ** 2 - 1)
    # Only the picture is distorted, so the true outline is put back.
    liver_mm = canvas.liver_mm.copy()
    warp(canvas, 3 * np.tanh(dipole), np.zeros_like(dipole))
    canvas.liver_mm = liver_mm
    loss = falloff * (0.7 + 0.3 * np.abs(dipole) / falloff) * np.exp(0.2 * canvas.texture(11))
    pile_up = np.exp(-(((loss - 0.55) / 0.2) ** 2)) * ramp(x_mm / distance_mm, 0, 0.8)
    canvas.image *= 1 + canvas.signal((1.5, 0.45)) * pile_up
    kept = np.exp(-(np.minimum(loss, 5) ** 2))
    canvas.image = np.hypot(canvas.image * kept, (1 - kept) * canvas.noise_level * canvas.texture(1))
