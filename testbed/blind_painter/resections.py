"""These kinds are operations, after which only the remnant counts as liver."""

import numpy as np

from . import tissues
from .fields import coverage, largest_part, ramp, rounded_min
from .lumps import Lump
from .warps import retreat, swell, warp


def _beyond_plane_mm(canvas, share):
    """The planes between sectors fan out from the cava, and this share of the liver lies to the left."""
    cava_mm = (canvas.spine_mm[0] + 22, canvas.spine_mm[1] + 28, 0)
    x_mm, y_mm, _ = canvas.offsets_mm(cava_mm)
    # The angle wraps behind and to the left of the cava, where there is no liver.
    angle = np.arctan2(x_mm - y_mm, x_mm + y_mm)
    cut = float(np.quantile(np.broadcast_to(angle, canvas.shape)[canvas.liver_mm > 0], share))
    plane_mm = np.hypot(x_mm, y_mm) * np.sin(np.clip(angle - cut, -np.pi / 2, np.pi / 2))
    return plane_mm + 4 * canvas.texture(65) + 1.1 * canvas.texture(24)


def _resect(canvas, kept_mm, rounding_mm=12):
    """Fat replaces the liver that is not kept, and the result is the signed distance into that bed."""
    before_mm = canvas.liver_mm
    remnant_mm = np.minimum(before_mm, rounded_min(before_mm, kept_mm, rounding_mm))
    # A surgeon leaves no islands of liver without a blood supply.
    islands = (remnant_mm > 0) & ~largest_part(remnant_mm > 0) & (kept_mm < 35)
    remnant_mm[islands] = -3
    # The margin takes away the old outline and the partial volume around it.
    bed_mm = np.minimum(before_mm + 3.5, -remnant_mm)
    cover = coverage(bed_mm) * np.maximum(ramp(kept_mm, rounding_mm, 0.4 * rounding_mm), islands)
    strands = np.exp(-14 * canvas.texture(24) ** 2) * ramp(canvas.texture(11), 0, 2)
    fat = canvas.signal(canvas.fat) * canvas.mottle(0.07) * (1 + strands * (0.7 if canvas.is_t2 else -0.35))
    canvas.paint(cover * (canvas.labels < 2), fat, fatty=True)
    canvas.liver_mm = remnant_mm
    return np.minimum(bed_mm, 4 - kept_mm)


def _add_bowel(canvas, bed_mm, count):
    """Loops of colon and small bowel rise into the bed, without crossing one another."""
    random, room_mm = canvas.random, bed_mm - 2
    low = canvas.axes_mm[2] < canvas.liver_quantile_mm(2, 0.88)
    for index in range(count):
        radius_mm = random.uniform(17, 25) if index < 4 else random.uniform(10, 14)
        places = (room_mm > 0.6 * radius_mm) & low
        if not places[::3, ::3].any():
            continue
        centre_mm = canvas.pick(places)
        loop = Lump(canvas, centre_mm, radius_mm, 0.09, 0.35).confine(room_mm)
        loop.paint(tissues.BOWEL_WALL, 0.1)
        loop.paint(tissues.STOOL if index < 4 else (2.6, 0.55), 0.45 if index < 4 else 0.18, 3)
        if index < 4:
            above_mm = canvas.offsets_mm(centre_mm)[1][:, loop.window[1]] + 3 * canvas.texture(8)[loop.window]
            loop.paint(tissues.GAS, inset_mm=2.5, opacity=ramp(above_mm, -1, 4))
        room_mm[loop.window] = np.minimum(room_mm[loop.window], -loop.layers_mm[2] - 1)


def _add_clips(canvas, bed_mm):
    margin = (bed_mm > 0) & (canvas.liver_mm > -3)
    for _ in range(canvas.random.integers(6, 14) if margin[::3, ::3].any() else 0):
        Lump(canvas, canvas.pick(margin), 2.2 if canvas.is_t2 else 3.8).paint(tissues.GAS, edge_mm=3.5)


def _add_collection(canvas, bed_mm, radius_mm):
    centre_mm = canvas.pick((bed_mm > min(12, 0.6 * bed_mm.max())) & (canvas.liver_mm > -22))
    collection = Lump(canvas, centre_mm, radius_mm, 0.08, 0.3).confine(bed_mm + 1)
    collection.paint(tissues.SCAR)
    collection.paint(tissues.BILE, 0.05, 1.3)


def right_hepatectomy(canvas):
    """Months after the right lobe was removed, the left has grown and bowel fills the space."""
    bed_mm = _resect(canvas, -_beyond_plane_mm(canvas, canvas.random.uniform(0.3, 0.45)), 18)
    _add_bowel(canvas, bed_mm, 14)
    _add_clips(canvas, bed_mm)
    swell(canvas, canvas.points_mm(canvas.liver_mm > 0).mean(axis=0), 70, canvas.random.uniform(0.2, 0.36))


def left_hepatectomy(canvas):
    """The left lobe is gone, and omentum and bowel lie against the cut surface."""
    bed_mm = _resect(canvas, _beyond_plane_mm(canvas, canvas.random.uniform(0.28, 0.4)))
    _add_bowel(canvas, bed_mm, 5)
    _add_clips(canvas, bed_mm)
    swell(canvas, canvas.points_mm(canvas.liver_mm > 0).mean(axis=0), 75, canvas.random.uniform(0.08, 0.18))


def left_lateral_sectionectomy(canvas):
    """The liver ends at the falciform ligament, sometimes with a small seroma beside it."""
    x_mm, y_mm, _ = canvas.axes_mm
    kept_mm = x_mm - canvas.liver_quantile_mm(0, canvas.random.uniform(0.12, 0.2)) + 2 * canvas.texture(65)
    # The caudate lobe lies behind the cut and stays.
    caudate_mm = 18 * ramp(y_mm, canvas.spine_mm[1] + 85, canvas.spine_mm[1] + 25)
    bed_mm = _resect(canvas, kept_mm + caudate_mm + 0.9 * canvas.texture(24), 16)
    if canvas.random.random() < 0.5:
        _add_collection(canvas, bed_mm, canvas.random.uniform(12, 22))
    else:
        _add_bowel(canvas, bed_mm, 4)
    _add_clips(canvas, bed_mm)
    # The stomach and its fat slide over from the left into the space.
    slide_mm = 16 * ramp(np.abs(kept_mm + 60), 75, 10) * ramp(canvas.liver_mm, 0, -25) * canvas.mobility
    warp(canvas, slide_mm, np.zeros_like(slide_mm))


def posterior_sectionectomy_with_biloma(canvas):
    """Soon after the back of the right lobe was removed, bile has collected on a swollen cut surface."""
    plane_mm = _beyond_plane_mm(canvas, canvas.random.uniform(0.64, 0.76))
    bed_mm = _resect(canvas, -plane_mm, 8)
    oedema = ramp(plane_mm + 2 * canvas.texture(11), -11, 0) * coverage(canvas.liver_mm)
    canvas.paint(0.7 * oedema, canvas.signal(tissues.OEDEMA) * canvas.mottle(0.1))
    _add_collection(canvas, bed_mm, canvas.random.uniform(32, 58))
    _add_clips(canvas, bed_mm)
    swell(canvas, canvas.points_mm(canvas.liver_mm > 0).mean(axis=0), 70, canvas.random.uniform(0.08, 0.18))


def wedge_resections(canvas):
    """One to three pieces were cut from the surface, and their cavities hold fluid or omentum."""
    random = canvas.random
    surface = (np.abs(canvas.liver_mm) < 2) & (canvas.cavity_mm < 15) & (canvas.off_spine_mm > 40)
    radii_mm = random.uniform(20, 38, random.integers(1, 4)).tolist()
    pieces_mm = [canvas.distance_mm(canvas.pick(surface)) - radius_mm for radius_mm in radii_mm]
    kept_mm = np.minimum.reduce(pieces_mm) + 3 * canvas.texture(24)
    bed_mm = _resect(canvas, kept_mm, 9)
    if random.random() < 0.6:
        # The fluid spills along the capsule and holds bubbles, which tells a fresh cavity from a cyst.
        spill = retreat(canvas, 5 * ramp(kept_mm, 35, 0))
        fluid = np.minimum(spill + coverage(bed_mm - 1), 1) * (1 - coverage(canvas.liver_mm))
        canvas.paint(fluid, canvas.signal((3.2, 0.44)) * canvas.mottle(0.08))
        bubbles = ramp(canvas.texture(8), 1.5, 2.1) * coverage(bed_mm - 4)
        canvas.paint(bubbles, canvas.signal(tissues.GAS))
    _add_clips(canvas, bed_mm)
