"""Diffuse disease of the liver."""

import numpy as np

from .canvas import kind
from .fields import blur, ramp
from .neighbours import pour_ascites


def parenchyma(canvas):
    """The share of each voxel that is liver tissue, less the vessels that stand out from it."""
    share = canvas.cover(canvas.outside_mm - 0.8)
    local = blur((canvas.image * share)[::2, ::2], 4, (1, 1, 4)) / (
        blur(share[::2, ::2], 4, (1, 1, 4)) + 1e-3
    )
    local = local.repeat(2, 0).repeat(2, 1)[: share.shape[0], : share.shape[1]] + 1e-3
    level = np.minimum(canvas.image, local)
    if canvas.patient.sequence == "t2":
        return share, level
    vessel = ramp(canvas.image / local, 0.93, 0.65) * ramp(canvas.outside_mm, -3, -7)
    return share * (1 - 0.85 * vessel), level


def scale_parenchyma(canvas, factor):
    """Scale the signal of liver tissue, keeping the vessels and the noise."""
    share, level = parenchyma(canvas)
    lost = share * (1 - factor)
    canvas.image -= lost * level
    canvas.image += 0.6 * np.clip(lost, 0, 1) * canvas.grain()


@kind
def geographic_fat(canvas):
    """Fat with map-like spared areas: much darker in opposed phase, a little brighter in phase."""
    fatty = ramp(canvas.noise(42) + 0.25 * canvas.noise(12) + canvas.between(0, 1.2), -0.25, 0.25)
    fraction = canvas.between(0.14, 0.38) * (0.15 + 0.85 * fatty)
    patient = canvas.patient
    headroom = (patient.liver_signal / patient.healthy_signal) ** 2
    scale_parenchyma(canvas, 1 + fraction * patient.pick(-0.7, 0.65, -1.8 * headroom))


@kind
def iron_overload(canvas):
    """A dark liver, darkest at the longer echoes; after transfusions the spleen is dark too."""
    patient, load = canvas.patient, canvas.between(0.45, 1.6)
    factor = float(np.exp(-load * patient.pick(1.05, 0.9, 0.48)))
    scale_parenchyma(canvas, factor * (1 + 0.05 * canvas.noise(30)))
    if canvas.between(0, 1) < 0.5:
        canvas.scan *= 1 - (1 - factor) * blur(patient.labels == 4, 1.3, patient.spacing_mm)


@kind
def cirrhosis(canvas):
    """A nodular, fibrotic liver with a shrunken right lobe and a swollen left one, in ascites."""
    patient, severity = canvas.patient, canvas.between(0.3, 1)
    nodules = canvas.noise(canvas.between(5, 9))
    scar = 0.55 * ramp(np.abs(nodules), 0.5, 0) + 0.9 * ramp(canvas.noise(30), 1.0, 1.7)
    siderotic = ramp(nodules, 1.4, 2.1)
    change = scar * patient.pick(0.5, -0.22) + siderotic * patient.pick(-0.35, -0.3, -0.15)
    canvas.image *= 1 + severity * change * canvas.cover(canvas.outside_mm)
    left_mm, right_mm = np.percentile(canvas.points_mm()[:, 0], [20, 60])
    atrophy = ramp(canvas.axes_mm[0], left_mm, right_mm)
    pour_ascites(canvas, 4 + 13 * severity * atrophy, 1.7 * severity * canvas.noise(9))
    centre_mm = canvas.site_mm(canvas.outside_mm < -5, canvas.axes_mm[0] < left_mm, canvas.outside_mm < -10)
    view = canvas.window(centre_mm, 65)
    swelling = -0.3 * severity * ramp(view.radius_mm(centre_mm), 65, 10) * patient.mobility[view.part]
    view.warp([swelling * offset for offset in view.offsets_mm(centre_mm)])
