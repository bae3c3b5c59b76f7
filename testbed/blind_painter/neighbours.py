"""These kinds touch or press on the liver without being part of it."""

import numpy as np
from scipy import ndimage

from . import tissues
from .fields import coverage, ramp, signed_distance_mm
from .lumps import Lump
from .warps import pour_ascites, retreat, swell, warp


def ascites(canvas):
    """Free fluid lifts a smooth liver away from the body wall."""
    pour_ascites(canvas, canvas.random.uniform(6, 21) * np.maximum(1 + 0.2 * canvas.texture(65), 0.2))


def subcapsular_haematoma(canvas):
    """A lens of blood flattens the right lobe and lies outside its parenchyma."""
    random = canvas.random
    x_mm, _, z_mm = canvas.axes_mm
    lateral = (np.abs(canvas.liver_mm) < 2) & (x_mm > canvas.liver_quantile_mm(0, 0.85))
    lateral &= np.abs(z_mm - canvas.liver_quantile_mm(2, 0.5)) < 25
    reach = canvas.distance_mm(canvas.pick(lateral)) / random.uniform(60, 100)
    # The lens stays on the surface that faces the ribs.
    facing = ramp(canvas.cavity_mm - np.maximum(canvas.liver_mm, 0), 42, 12)
    gap = retreat(canvas, random.uniform(16, 38) * np.maximum(1 - reach**2, 0) * facing)
    blood = canvas.signal((tissues.OLD_BLOOD, (2.3, 1.45), (3.3, 0.42))[random.integers(3)])
    clot = ramp(canvas.texture(24) + 0.4 * canvas.texture(11), 0.4, 1.5) * ramp(canvas.liver_mm, -2, -7)
    canvas.paint(gap, (blood + 0.4 * clot * (canvas.signal(tissues.CLOT) - blood)) * canvas.mottle(0.06))


def adrenal_mass(canvas):
    """A mass above the right kidney pushes the back of the liver forwards and outwards."""
    random = canvas.random
    radius_mm = random.uniform(22, 46)
    x_mm = canvas.axes_mm[0]
    height_mm = canvas.liver_quantile_mm(2, 0.35)
    kidney_mm = canvas.points_mm((canvas.labels > 1) & (canvas.labels < 4) & (x_mm > canvas.spine_mm[0]))
    if len(kidney_mm):
        height_mm = min(kidney_mm[:, 2].max(), canvas.liver_quantile_mm(2, 0.55))
    # The mass starts just outside the liver, so that it displaces the liver and does not replace it.
    options_mm = canvas.points_mm((canvas.liver_mm < -3) & (canvas.off_spine_mm > 10))
    aim_mm = (canvas.spine_mm[0] + 22 + 0.6 * radius_mm, canvas.spine_mm[1], height_mm)
    centre_mm = options_mm[np.linalg.norm(options_mm - aim_mm, axis=1).argmin()]
    swell(canvas, centre_mm, radius_mm, 0.7)
    mass = Lump(canvas, centre_mm, radius_mm, 0.04).confine(np.minimum(canvas.cavity_mm, canvas.off_spine_mm))
    canvas.paint(mass.cover(-1.3), 0.8 * canvas.signal(canvas.fat), mass.window, fatty=True)
    mass.paint((random.uniform(1.5, 2.4), random.uniform(0.62, 0.8)), 0.13, 0.7)
    mass.paint_core(tissues.NECROSIS, random.uniform(0.15, 0.55))
    canvas.liver_mm[mass.window] = np.minimum(canvas.liver_mm[mass.window], -mass.layers_mm[2])


def pleural_effusion(canvas):
    """Fluid layers behind the dome, with the diaphragm as a thin line between it and the liver."""
    depth_mm = canvas.random.uniform(18, 48)
    x_mm, y_mm, z_mm = canvas.axes_mm
    # The chest is at least as wide as the liver beneath it.
    chest_mm = signed_distance_mm(np.maximum.accumulate(canvas.liver_mm > 0, axis=2), canvas.spacing_mm)
    chest_mm = np.minimum(ndimage.uniform_filter(chest_mm, (9, 9, 1)) + 4, canvas.off_spine_mm)
    back_mm = canvas.liver_quantile_mm(1, 0.003)
    high = ramp(z_mm, canvas.liver_quantile_mm(2, 0.35), canvas.liver_quantile_mm(2, 0.85))
    high = high * ramp(x_mm, canvas.spine_mm[0], canvas.spine_mm[0] + 25)
    push_mm = 0.6 * depth_mm * high * ramp(y_mm, back_mm + 130, back_mm + 15) * (chest_mm > 1)
    push_mm *= ramp(canvas.off_spine_mm, 0, 30)
    warp(canvas, np.zeros_like(push_mm), push_mm)
    level_mm = back_mm - 6 + high * (depth_mm + 22 * ramp(chest_mm, 24, 0) + 12) - y_mm
    space_mm = np.minimum(chest_mm, level_mm)
    canvas.paint(coverage(np.minimum(space_mm, -canvas.liver_mm)), canvas.signal(tissues.CAPSULE))
    fluid = coverage(np.minimum(space_mm, -canvas.liver_mm - 2.5)) * (canvas.labels < 2)
    canvas.paint(fluid, 0.9 * canvas.signal(tissues.FLUID) * canvas.mottle(0.05))
