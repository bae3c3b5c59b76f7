"""Resections: the liver is what the surgeon left."""

import numpy as np
from scipy import ndimage

from .artefacts import add_ghosts
from .canvas import kind
from .fields import largest_part, overlap, ramp, unit
from .focal import seed_metastases
from .neighbours import fill_with_bowel


def plane_mm(canvas, direction, share):
    """Distance to the side of a wavy plane, towards `direction`, that holds `share` of the liver."""
    direction = unit(np.add(direction, canvas.random.normal(0, 0.08, 3)))
    level_mm = float(np.quantile(canvas.points_mm() @ direction, 1 - share))
    return level_mm - canvas.along_mm(direction) + 3 * canvas.noise(40) + 0.7 * canvas.noise(10)


def cut(canvas, specimen_mm, rounding_mm=9.0):
    """Take a specimen and any part that it cuts off; return the distance to the space left."""
    before_mm = canvas.outside_mm.copy()
    remnant_mm = overlap(before_mm, -specimen_mm, rounding_mm)
    loose = (remnant_mm < 0) & ~largest_part(remnant_mm < 0)
    if loose.any():
        loose = ndimage.maximum_filter(loose, (7, 7, 1)) & ~((remnant_mm < 0) & ~loose)
        remnant_mm[loose] = 4
        specimen_mm = np.where(loose, np.minimum(specimen_mm, -4), specimen_mm)
    canvas.outside_mm[:] = remnant_mm
    # The specimen also shows faintly in the slices just beyond its outline.
    faint_mm = ndimage.minimum_filter1d(before_mm, 3, axis=2) + 2
    faint_mm[canvas.patient.labels[canvas.patient.box] > 1] = 8
    taken_mm = np.minimum(before_mm - 2.5, np.maximum(faint_mm, canvas.cavity_mm()))
    return np.maximum(np.maximum(taken_mm, specimen_mm - rounding_mm), -remnant_mm)


def leave_clips(canvas, specimen_mm):
    """Small signal voids along the cut surface."""
    sites_mm = canvas.points_mm((np.abs(specimen_mm) < 2) & (canvas.patient.outside_mm < -3))
    for site_mm in canvas.random.choice(sites_mm, canvas.random.integers(3, 10)) if len(sites_mm) else ():
        view = canvas.window(site_mm, 12)
        radius_mm = view.between(2, 4) * view.patient.pick(0.8, 1.4, 1.0)
        view.image *= 1 - 0.9 * ramp(view.radius_mm(site_mm), 1.5 * radius_mm, 0.5 * radius_mm)


def resect(canvas, direction, share, regrowth_mm):
    """Remove a side of the liver. Fat, bowel and perhaps fluid move in, and the remnant grows."""
    specimen_mm = plane_mm(canvas, direction, share)
    space_mm = cut(canvas, specimen_mm)
    volume_ml = (space_mm < 0).sum() * np.prod(canvas.spacing_mm) / 1000
    fill_with_bowel(canvas, space_mm, int(2 + volume_ml / 45))
    face_mm = canvas.site_mm(np.abs(specimen_mm) < 3, space_mm < 2, canvas.patient.outside_mm < -10)
    if canvas.between(0, 1) < 0.55:
        radius_mm = canvas.between(18, 40)
        view = canvas.window(face_mm, 1.5 * radius_mm)
        pool_mm = overlap(view.lump_mm(face_mm, radius_mm), space_mm[view.part] - 1)
        view.paint(view.cover(pool_mm), view.tissue(view.random.choice(["fluid", "bile", "blood"]), 0.08))
    leave_clips(canvas, specimen_mm)
    # The middle of the cut face advances furthest, which rounds the remnant.
    face = (np.abs(specimen_mm) < 6) & (canvas.patient.outside_mm < 0)
    centre_mm = canvas.points_mm(face).mean(0) if face[::2, ::2].any() else face_mm
    growth_mm = regrowth_mm * ramp(canvas.radius_mm(centre_mm), 105, 0) * canvas.patient.mobility
    canvas.warp([-growth_mm * float(part) for part in unit(direction)])


@kind
def right_hepatectomy(canvas):
    """The right lobe is gone, sometimes with segment IV."""
    resect(canvas, (1, -canvas.between(0.3, 0.7), 0), canvas.between(0.52, 0.72), canvas.between(12, 36))


@kind
def left_hepatectomy(canvas):
    """The left lobe is gone."""
    resect(canvas, (-1, canvas.between(0.4, 0.8), 0), canvas.between(0.28, 0.4), canvas.between(6, 24))


@kind
def left_lateral_sectionectomy(canvas):
    """Segments II and III are gone."""
    resect(canvas, (-1, 0.2, 0), canvas.between(0.12, 0.22), canvas.between(2, 12))


@kind
def wedge_resections(canvas):
    """One to three hollows in the surface, filled with fluid, blood or fat."""
    patient, specimen_mm = canvas.patient, np.full_like(canvas.outside_mm, 20)
    for _ in range(canvas.random.integers(1, 4)):
        site_mm, normal = canvas.surface_site_mm(patient.outward.sum(0) > 0.3, patient.spine_mm > 35)
        radius_mm = canvas.between(16, 30)
        view = canvas.window(site_mm, 2.2 * radius_mm + 16)
        depth_mm = float(site_mm @ normal) - view.along_mm(normal)
        hollow_mm = view.tube_mm(site_mm, site_mm - radius_mm * normal) - radius_mm
        hollow_mm += 0.55 * np.maximum(depth_mm, -4)
        specimen_mm[view.part] = np.minimum(specimen_mm[view.part], hollow_mm + 1.5 * view.noise(14))
    space_mm = cut(canvas, specimen_mm, 16.0)
    name = canvas.random.choice(["fat", "fat", "fluid", "fluid", "blood"])
    if name == "fat":
        fill_with_bowel(canvas, space_mm, 0)
    else:
        space_mm = np.maximum(space_mm, patient.outside_mm - 2.5)
        rim = 0.7 * ramp(space_mm, -3, 0)
        signal = (1 - rim) * canvas.tissue(name, 0.12) + rim * patient.signal("fibrosis")
        canvas.paint(canvas.cover(space_mm), signal)
    leave_clips(canvas, specimen_mm)


@kind
def recurrence_after_sectionectomy(canvas):
    """Segments VI and VII are gone, metastases are back, and the breath was poorly held."""
    resect(canvas, (0.55, -1, -0.15), canvas.between(0.22, 0.36), canvas.between(6, 22))
    seed_metastases(canvas, canvas.random.integers(2, 8), canvas.between(10, 22))
    add_ghosts(canvas, canvas.between(0.04, 0.12))
