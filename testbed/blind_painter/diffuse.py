"""These kinds change the whole liver."""

import numpy as np

from .fields import coverage, ramp, signed_distance_mm
from .patient import SPLEEN
from .warps import pour_ascites, swell


def steatosis(canvas):
    """Fat enlarges the liver and darkens it in opposed phase, evenly or with spared regions."""
    random = canvas.random
    swell(canvas, canvas.pick_inside(25), 75, random.uniform(0.04, 0.14))
    pattern = canvas.texture(65) + 0.2 * canvas.texture(11) + random.uniform(0.2, 2.2)
    fat_share = random.uniform(0.12, 0.36) * (0.2 + 0.8 * ramp(pattern, -0.3, 0.3))
    if canvas.is_opposed:
        # Fat that the patient already has counts towards the total, and vessels keep their signal.
        target = np.minimum((1 - 2 * fat_share) * canvas.unit / canvas.liver_level, 1)
        vessel = ramp(canvas.image / (canvas.liver_level * canvas.shading), 0.88, 0.55)
        factor = target + 0.85 * vessel * (canvas.liver_mm > 5) * (1 - target)
    else:
        factor = 1 + fat_share * (-0.7 if canvas.is_t2 else 0.6)
    canvas.scale_parenchyma(coverage(canvas.liver_mm + 0.7), factor)


def iron_overload(canvas):
    """Iron darkens the liver most at long echo times, and after transfusions it darkens the spleen too."""
    load = canvas.random.uniform(0.55, 1.6)
    factor = float(np.exp(-load * (1.1 if canvas.is_t2 else 0.45 if canvas.is_opposed else 0.85)))
    canvas.scale_parenchyma(coverage(canvas.liver_mm + 1), factor)
    if canvas.random.random() < 0.5:
        spleen_mm = signed_distance_mm(canvas.labels == SPLEEN, canvas.spacing_mm)
        canvas.image *= 1 + coverage(spleen_mm + 1.2) * (factor - 1)


def cirrhosis(canvas):
    """The liver is nodular and laced with fibrosis, with a shrunken right lobe and often some ascites."""
    random = canvas.random
    severity = random.uniform(0.4, 1)
    x_mm = canvas.axes_mm[0]
    left_lobe = (canvas.liver_mm > 7) & (x_mm < canvas.liver_quantile_mm(0, 0.2))
    swell(canvas, canvas.pick(left_lobe), 38, 0.3 * severity)
    right = ramp(x_mm, canvas.liver_quantile_mm(0, 0.15), canvas.liver_quantile_mm(0, 0.6))
    gap_mm = np.maximum(severity * (4 + 11 * right + 2.2 * canvas.texture(11)), 0)
    pour_ascites(canvas, gap_mm, wet=random.random() < 0.65)
    septa = np.exp(-5 * canvas.texture(8) ** 2) * (0.7 + 0.25 * canvas.texture(24))
    factor = 1 + severity * (septa - 0.25) * (0.5 if canvas.is_t2 else -0.2)
    canvas.scale_parenchyma(coverage(canvas.liver_mm), factor)
