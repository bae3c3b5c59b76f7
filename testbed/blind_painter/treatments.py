"""These kinds are treatments that leave the treated liver in place."""

import numpy as np

from . import tissues
from .fields import coverage, ramp
from .lumps import Lump
from .warps import retreat


def ablation(canvas):
    """Each zone of coagulation is dark on T2 and bright on T1, within a rim of inflammation."""
    for _ in range(canvas.random.integers(1, 4)):
        radius_mm = canvas.random.uniform(14, 28)
        zone = Lump(canvas, canvas.pick_inside(0.55 * radius_mm), radius_mm, 0.05, 0.28)
        zone.confine(canvas.liver_mm + 1).paint_halo(tissues.OEDEMA, 6)
        zone.paint((2.0, 0.66), 0.08)
        zone.paint(tissues.COAGULUM, 0.15, 2.5)
        zone.paint_core((1.1, 0.9), 0.35)


def radioembolisation(canvas):
    """An irradiated territory shrinks and scars around a necrotic tumour."""
    random = canvas.random
    centre_mm = canvas.pick((canvas.liver_mm > 14) & (canvas.axes_mm[0] > canvas.liver_quantile_mm(0, 0.5)))
    x_mm, y_mm, _ = canvas.offsets_mm(centre_mm)
    outward = np.subtract(centre_mm[:2], (canvas.spine_mm[0] + 25, canvas.spine_mm[1] + 45))
    right, forward = (outward / np.linalg.norm(outward)).tolist()
    # An arterial territory is a wedge that widens from the hilum to the capsule.
    wedge_mm = 0.6 * (x_mm * right + y_mm * forward) - 0.8 * np.abs(y_mm * right - x_mm * forward)
    wedge_mm = wedge_mm + random.uniform(25, 45) + 3 * canvas.texture(24)
    gap = retreat(canvas, random.uniform(6, 16) * ramp(wedge_mm, -5, 30))
    canvas.paint(gap, canvas.signal(canvas.fat) * canvas.mottle(0.08), fatty=True)
    factor = canvas.signal((random.uniform(1.4, 1.9), random.uniform(0.66, 0.8))) * canvas.mottle(0.08)
    canvas.scale_parenchyma(ramp(wedge_mm, -4, 4) * coverage(canvas.liver_mm), factor)
    tumour = Lump(canvas, centre_mm, random.uniform(13, 26)).confine(canvas.liver_mm - 2)
    tumour.paint(tissues.CAPSULE)
    tumour.paint(tissues.NECROSIS if random.random() < 0.5 else tissues.CLOT, 0.2, 2.5)
