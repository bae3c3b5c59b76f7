"""Faults of the acquisition."""

import numpy as np
from scipy import ndimage

from .canvas import kind
from .fields import ramp, smooth_noise, unit


def add_ghosts(canvas, strength):
    """Repeat the moving front of the body along the phase direction, slice by slice."""
    scan, step_mm = canvas.scan, canvas.spacing_mm[1]
    moving = ramp(np.linspace(0, 1, scan.shape[1], dtype=np.float32), 0.3, 0.65)[:, None]
    source = (scan - 0.75 * np.roll(scan, max(round(5 / step_mm), 1), 1)) * moving
    period = canvas.between(16, 42) / step_mm
    for order in (-2, -1, 1, 2, 3):
        weights = canvas.random.normal(0, strength / abs(order) ** 0.5, scan.shape[2]).astype(np.float32)
        scan += np.roll(source, round(order * period), 1) * weights


def scan_axes_mm(canvas):
    """Coordinates of the whole scan, on the canvas's origin."""
    spans = zip(canvas.scan.shape, canvas.patient.box, canvas.spacing_mm, strict=True)
    return np.ix_(*[(np.arange(size, dtype=np.float32) - span.start) * step for size, span, step in spans])


@kind
def breathing(canvas):
    """Ghosts, blur, and slices caught at different depths of breath."""
    severity, scan = canvas.between(0.3, 1), canvas.scan
    slips_mm = severity * canvas.random.uniform(-1, 1, scan.shape[2])[canvas.patient.box[2]]
    pull_mm = slips_mm.astype(np.float32) * canvas.patient.mobility
    canvas.warp([0.0, -2.5 * pull_mm, 7 * pull_mm])
    scan += severity * (ndimage.uniform_filter1d(scan, 5, axis=1) - scan)
    add_ghosts(canvas, 0.22 * severity)
    scan *= 1 + 0.05 * severity * canvas.random.standard_normal(scan.shape[2], dtype=np.float32)


@kind
def shading_and_noise(canvas):
    """A dark standing-wave region, a bright spot under the coil, and the noise of a fast scan."""
    patient, axes_mm, scan = canvas.patient, scan_axes_mm(canvas), canvas.scan

    def spot(centre_mm, width_mm):
        x, y, z = (
            np.exp(-(((a - float(c)) / width_mm) ** 2)) for a, c in zip(axes_mm, centre_mm, strict=True)
        )
        return x * y * z

    dark = spot(canvas.site_mm(canvas.outside_mm < 0), canvas.between(60, 100))
    bright = spot(canvas.site_mm(np.abs(patient.skin_mm - 4) < 3), canvas.between(50, 90))
    scan *= (1 - canvas.between(0.35, 0.72) * dark) * (1 + canvas.between(0.3, 1.1) * bright)
    scan *= 1 + 0.08 * smooth_noise(axes_mm, 110, canvas.random)
    sigma = canvas.between(0.04, 0.12) * patient.pick(1.0, 0.65) * patient.liver_signal * (0.7 + 0.5 * dark)
    real = scan + sigma * canvas.random.standard_normal(scan.shape, dtype=np.float32)
    scan[:] = np.hypot(real, sigma * canvas.random.standard_normal(scan.shape, dtype=np.float32))


@kind
def metal(canvas):
    """Voids with a bright rim from clips or coils at the liver's edge; the liver goes on through them."""
    patient = canvas.patient
    for _ in range(canvas.random.integers(1, 4)):
        site_mm, normal = canvas.surface_site_mm(patient.spine_mm > 15)
        site_mm = site_mm + normal * canvas.between(-6, 6)
        radius_mm = canvas.between(9, 19) * patient.pick(0.8, 1.2, 0.95)
        view = canvas.window(site_mm, 3 * radius_mm)
        x_mm, _, z_mm = view.offsets_mm(site_mm)
        distance_mm = np.maximum(view.radius_mm(site_mm), 1)
        dipole = 0.7 + 0.5 * np.abs(3 * (z_mm / distance_mm) ** 2 - 1)
        field = dipole * (radius_mm / distance_mm) ** 3 * ramp(distance_mm, 3 * radius_mm, 2 * radius_mm)
        field *= 1 + 0.15 * view.noise(radius_mm)
        side = ramp(x_mm * float(unit([view.between(-1, 1)])[0]) / distance_mm, 0.2, 0.9)
        pile_up = side * ramp(np.abs(field - 0.5), 0.3, 0) * patient.pick(1.6, 0.6)
        kept = ramp(field, 1.2, 0.3)
        view.image *= 0.04 + 0.96 * kept * (1 + pile_up)
        view.image += 0.6 * (1 - kept) * view.grain()
