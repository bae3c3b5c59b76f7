"""These kinds are focal diseases, all of which count as liver."""

import numpy as np
from numpy.linalg import norm
from scipy import ndimage

from . import tissues
from .fields import coverage, ramp
from .lumps import Lump
from .warps import retreat, swell


def _scatter(canvas, radii_mm, lobulation, bulge_mm):
    room_mm = canvas.liver_mm + bulge_mm * canvas.mobility + 1
    inside = canvas.liver_mm > 0
    points_mm, depths_mm = canvas.points_mm(inside), canvas.liver_mm[::3, ::3][inside[::3, ::3]]
    for radius_mm in sorted(radii_mm, reverse=True):
        centre_mm = canvas.random.choice(points_mm[depths_mm >= min(0.55 * radius_mm, depths_mm.max())])
        # Lesions may crowd one another, but none starts inside another.
        depths_mm = np.minimum(depths_mm, norm(points_mm - centre_mm, axis=1) - radius_mm)
        yield Lump(canvas, centre_mm, radius_mm, lobulation).confine(room_mm)


def simple_cysts(canvas):
    """A few thin-walled cysts lie in the liver, and the largest may lift the capsule."""
    random = canvas.random
    radii_mm = [random.uniform(12, 36), *random.uniform(3, 12, random.integers(1, 7))]
    for cyst in _scatter(canvas, radii_mm, 0.025, 12):
        cyst.paint(tissues.FLUID, 0.015)
        cyst.join_liver()


def polycystic_liver(canvas):
    """Dozens of cysts enlarge the liver, and a few of them have bled."""
    random = canvas.random
    swell(canvas, canvas.pick_inside(20), 70, random.uniform(0.1, 0.28))
    radii_mm = np.clip(random.lognormal(2.25, 0.5, random.integers(45, 110)), 3, 30)
    for cyst in _scatter(canvas, radii_mm, 0.03, 9):
        cyst.paint((1.3, 0.7), inset_mm=-0.6, opacity=0.7)
        cyst.paint(tissues.OLD_BLOOD if random.random() < 0.07 else tissues.FLUID, 0.02, 0.6)
        cyst.join_liver()


def haemangioma(canvas):
    """A lobulated haemangioma has a watery cleft if it is a giant one."""
    radius_mm = canvas.random.uniform(16, 54)
    centre_mm = canvas.pick_inside(0.65 * radius_mm)
    swell(canvas, centre_mm, radius_mm, 0.4)
    mass = Lump(canvas, centre_mm, radius_mm, 0.09).confine(canvas.liver_mm + 5 * canvas.mobility + 1)
    mass.paint(tissues.HAEMANGIOMA, 0.05)
    if mass.radius_mm > 28:
        mass.paint_core(tissues.FLUID, 0.3, 0.04)
    mass.join_liver()


def metastases(canvas):
    """Metastases of mixed sizes range from a handful to a confluent burden, with necrotic centres."""
    random = canvas.random
    radii_mm = np.clip(random.lognormal(2.55, 0.5, int(np.exp(random.uniform(1.4, 3.9)))), 4, 40)
    for mass in _scatter(canvas, radii_mm, 0.08, 4):
        mass.paint(tissues.TUMOUR, 0.1, edge_mm=3)
        if mass.radius_mm > 11:
            mass.paint_core(tissues.NECROSIS, random.uniform(0.3, 0.6))
        mass.join_liver()


def exophytic_hepatoma(canvas):
    """An encapsulated mosaic tumour bulges from the free surface of the liver."""
    radius_mm = canvas.random.uniform(26, 52)
    low = canvas.axes_mm[2] < canvas.liver_quantile_mm(2, 0.4)
    surface = low & (canvas.liver_mm > 0) & (canvas.liver_mm < 7)
    room_mm = np.minimum(canvas.cavity_mm, canvas.off_spine_mm - 10)
    centre_mm = canvas.pick(surface & (room_mm >= np.quantile(room_mm[surface], 0.85)))
    swell(canvas, centre_mm, radius_mm, 0.45)
    mass = Lump(canvas, centre_mm, radius_mm, 0.05).confine(np.maximum(canvas.cavity_mm, canvas.liver_mm))
    mass.paint(tissues.CAPSULE)
    mass.paint(tissues.HEPATOMA, 0.13, 2)
    for tissue in (tissues.TUMOUR, tissues.CLOT, tissues.TUMOUR):
        nodule = Lump(canvas, centre_mm + canvas.random.uniform(-0.28, 0.28, 3) * radius_mm, 0.35 * radius_mm)
        nodule.confine(np.maximum(canvas.cavity_mm, canvas.liver_mm) - 4).paint(tissue, 0.12, opacity=0.7)
    mass.paint_core(tissues.NECROSIS, canvas.random.uniform(0.1, 0.35))
    mass.join_liver()


def _dilate_ducts(canvas, origin_mm):
    random = canvas.random
    traced, nodes_mm = np.zeros(canvas.shape, np.float32), np.array([origin_mm])
    tips_mm = random.choice(canvas.points_mm(canvas.liver_mm > 6), 70)
    reach_mm = norm(tips_mm - origin_mm, axis=1)
    # Each new duct drains into the nearest duct that is well downstream of it, which makes a tree.
    for tip_mm in tips_mm[np.argsort(reach_mm)][: random.integers(20, 55)]:
        cost_mm = norm(nodes_mm - tip_mm, axis=1) + 0.6 * norm(nodes_mm - origin_mm, axis=1)
        start_mm, along = nodes_mm[cost_mm.argmin()], np.linspace(0, 1, 70)[:, None]
        path_mm = start_mm + along * (tip_mm - start_mm) + np.sin(np.pi * along) * random.normal(0, 3, 3)
        nodes_mm = np.vstack([nodes_mm, path_mm[::7]])
        index = np.clip(np.rint(path_mm / canvas.spacing_mm).astype(int), 0, np.subtract(canvas.shape, 1))
        np.maximum.at(traced, tuple(index.T), 3.2 - 2.1 * along[:, 0])
    cover = np.clip(ndimage.gaussian_filter(traced, (1, 1, 0.35)) - 0.1, 0, 0.9)
    canvas.paint(cover * ramp(canvas.liver_mm, 1, 5), canvas.signal(tissues.BILE))


def cholangiocarcinoma(canvas):
    """A fibrous mass puckers the capsule and dilates the ducts behind it."""
    radius_mm = canvas.random.uniform(22, 44)
    centre_mm = canvas.pick_inside(0.6 * radius_mm)
    gap = retreat(canvas, 6 * ramp(canvas.distance_mm(centre_mm), 1.5 * radius_mm, 0.7 * radius_mm))
    canvas.paint(gap, canvas.signal(canvas.fat), fatty=True)
    _dilate_ducts(canvas, centre_mm)
    mass = Lump(canvas, centre_mm, radius_mm, 0.13).confine(canvas.liver_mm + 1)
    mass.paint((1.9, 0.66), 0.1, edge_mm=4)
    mass.paint_core((1.15, 0.56), 0.55)


def abscess(canvas):
    """A cluster of pus-filled locules has a thick wall and a halo of oedema."""
    random = canvas.random
    radius_mm = random.uniform(17, 36)
    centre_mm = canvas.pick_inside(radius_mm)
    swell(canvas, centre_mm, radius_mm, 0.3)
    locules = [Lump(canvas, centre_mm, radius_mm, 0.1)]
    for _ in range(random.integers(2, 7)):
        at_mm = centre_mm + random.uniform(-0.9, 0.9, 3) * radius_mm
        locules.append(Lump(canvas, at_mm, radius_mm * random.uniform(0.3, 0.6), 0.1))
    for locule in locules:
        locule.confine(canvas.liver_mm).paint_halo(tissues.OEDEMA, 12)
    for locule in locules:
        locule.paint(tissues.SCAR, 0.08, opacity=coverage(canvas.liver_mm[locule.window]))
        locule.paint(tissues.PUS, 0.1, 2.5)
