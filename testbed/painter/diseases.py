"""Seeded ways to paint disease onto a healthy scan, with the reference mask carried along.

Each takes (abdomen, random) and returns the new voxels and reference on the abdomen's grid. Masses and cysts
of the liver count as liver. They share no code with the training augmentation.
"""

import numpy as np
from skimage.morphology import convex_hull_image

from testbed.painter.abdomen import mix, share_inside, unit


def _mass_mm(abdomen, centre_mm, radius_mm, random):
    """The signed distance to a lobulated, slightly oval mass."""
    distance_mm = abdomen.away_from(centre_mm, random.uniform(0.85, 1.15, 3)) - radius_mm
    return distance_mm + 0.08 * radius_mm * abdomen.lumps(0.7 * radius_mm, random)


def _deep_point(abdomen, depth_mm, random):
    return abdomen.point_in(abdomen.outside_mm < max(-depth_mm, 0.7 * abdomen.outside_mm.min()), random)


def _ball(abdomen, centre_mm, radius_mm):
    """The box around a small ball, and the ball's share of each voxel in it."""
    reach = (radius_mm / abdomen.spacing_mm + 2).astype(int)
    middle = np.rint(centre_mm / abdomen.spacing_mm).astype(int)
    box = tuple(slice(max(at - by, 0), at + by + 1) for at, by in zip(middle, reach, strict=True))
    parts = zip(abdomen.axes_mm, box, centre_mm, strict=True)
    offsets_mm = np.ix_(*(axis.ravel()[part] - at for axis, part, at in parts))
    return box, share_inside(np.sqrt(sum(offset**2 for offset in offsets_mm)) - radius_mm)


def masses_inside(abdomen, random):
    """Two to six metastases, the largest of 5 to 9 cm, with a centre of another signal."""
    rim, centre = (abdomen.tissue(name, random, mottle=0.07) for name in ("tumour", "debris"))
    radii_mm = [random.uniform(25, 45), *random.uniform(7, 22, random.integers(1, 6))]
    distance_mm = np.min(
        [abdomen.away_from(_deep_point(abdomen, 0.6 * r, random)) - np.float32(r) for r in radii_mm], axis=0
    )
    distance_mm += 2 * abdomen.lumps(14, random)
    signal = rim + (centre - rim) * np.clip(-distance_mm / 25 - 0.3, 0, 0.6)
    return mix(abdomen.array, share_inside(distance_mm) * abdomen.liver_share, signal), abdomen.liver


def bulge(abdomen, radius_mm, random):
    """A mass on a free part of the capsule, which pushes aside what lies around it but not the wall."""
    to_end_mm = np.minimum(abdomen.axes_mm[2], abdomen.axes_mm[2].max() - abdomen.axes_mm[2])
    room_mm = np.minimum(abdomen.cavity_mm, 0.7 * to_end_mm)
    capsule = np.abs(abdomen.outside_mm) < 4
    centre_mm = abdomen.point_in(
        capsule & (room_mm > min(0.6 * radius_mm, 0.8 * room_mm[capsule].max())), random
    )
    away_mm = abdomen.away_from(centre_mm) + 0.1
    was_mm = np.cbrt(np.maximum(away_mm**3 - (0.8 * radius_mm) ** 3, 0))
    push = (1 - was_mm / away_mm) * np.clip(np.minimum(abdomen.cavity_mm, to_end_mm - 12) / 30, 0, 1)
    source_mm = [axis - push * (axis - at) for axis, at in zip(abdomen.axes_mm, centre_mm, strict=True)]
    array, liver = (
        abdomen.sampled(each, source_mm, push > 0.003) for each in (abdomen.array, abdomen.liver_share)
    )
    walls_mm = np.maximum(-abdomen.cavity_mm, 6 - to_end_mm)
    distance_mm = 3 * np.logaddexp(_mass_mm(abdomen, centre_mm, radius_mm, random) / 3, walls_mm / 3)
    mass = share_inside(distance_mm)
    capsule_gain = 1 - random.uniform(0.1, 0.4) * np.exp(-np.minimum(((distance_mm + 1) / 1.5) ** 2, 20))
    array = mix(array, mass, abdomen.tissue("tumour", random, mottle=0.09) * capsule_gain)
    return array, (liver > 0.5) | (mass > 0.5), distance_mm


def bulging_mass(abdomen, random):
    """6 to 9 cm across, half outside the liver's outline."""
    return bulge(abdomen, random.uniform(30, 45), random)[:2]


def large_bulging_mass(abdomen, random):
    """10 to 14 cm across."""
    return bulge(abdomen, random.uniform(50, 70), random)[:2]


def necrosis(abdomen, random):
    """A mass of 8 to 12 cm with a ragged, liquid centre, inside the liver or bulging out."""
    radius_mm = random.uniform(40, 60)
    if random.random() < 0.5:
        array, liver, distance_mm = bulge(abdomen, radius_mm, random)
    else:
        distance_mm = _mass_mm(abdomen, _deep_point(abdomen, 25, random), radius_mm, random)
        distance_mm = np.maximum(distance_mm, abdomen.outside_mm)
        array = mix(abdomen.array, share_inside(distance_mm), abdomen.tissue("tumour", random, mottle=0.08))
        liver = abdomen.liver
    rim_mm = np.maximum(random.uniform(7, 13) + 4 * abdomen.lumps(9, random), 3)
    return mix(array, share_inside(distance_mm + rim_mm), abdomen.tissue("debris", random, mottle=0.1)), liver


def many_cysts(abdomen, random):
    """25 to 80 cysts of up to 6 cm, parted by thin walls. Some stand proud of the capsule."""
    array, liver = abdomen.array.copy(), abdomen.liver.copy()
    fluid, inside = abdomen.tissue("fluid", random), share_inside(-abdomen.cavity_mm)
    depths_mm = -abdomen.outside_mm[abdomen.liver]
    for radius_mm in np.sort(np.minimum(4 + random.exponential(7, random.integers(25, 81)), 30)):
        deep = np.flatnonzero(depths_mm > min(0.5 * radius_mm, 0.7 * depths_mm.max()))
        centre_mm = abdomen.liver_mm[random.choice(deep)]
        box, wall = _ball(abdomen, centre_mm, radius_mm + 1)
        array[box] = mix(array[box], wall * inside[box], abdomen.healthy[box])
        liver[box] |= wall * inside[box] > 0.5
        box, cyst = _ball(abdomen, centre_mm, radius_mm)
        array[box] = mix(array[box], cyst * inside[box], fluid[box] * random.uniform(0.9, 1.1))
    return array, liver


def _lobe_mm(abdomen, side, share, random):
    """Positive in `share` of the liver, on the right (1) or left (-1) of a wavy fissure."""
    direction = side * np.array([1, random.uniform(-0.7, 0), random.uniform(-0.3, 0.3)])
    return abdomen.beyond(abdomen.along(direction) + 2.5 * abdomen.lumps(35, random), share)


def other_lobe(abdomen, random):
    """A quarter to a half of the liver brighter or darker, as after a blocked vein or radiotherapy."""
    lobe = share_inside(-_lobe_mm(abdomen, random.choice([-1, 1]), random.uniform(0.25, 0.5), random))
    # Short of the signal of the fat around it, against which no one could outline it.
    gains = ((0.62, 0.72), (1.4, 2)) if abdomen.sequence == "t2" else ((0.4, 0.65), (1.25, 1.4))
    gain = random.uniform(*gains[random.integers(2)])
    return abdomen.without_signal(1 + (gain - 1) * lobe * abdomen.liver_share, random), abdomen.liver


def fat_patches(abdomen, random):
    """Geographic fat in 30 to 70 % of the liver. The vessels run through it."""
    field = abdomen.lumps(random.uniform(22, 45), random) + 0.3 * abdomen.lumps(9, random)
    fatty = np.clip(0.5 + abdomen.beyond(field, random.uniform(0.3, 0.7)) / 0.4, 0, 1)
    gain = random.uniform(
        *{"t2": (0.65, 0.8), "t1": (1.15, 1.3), "t1-opposed": (0.25, 0.6)}[abdomen.sequence]
    )
    return abdomen.without_signal(1 + (gain - 1) * fatty * abdomen.liver_share, random), abdomen.liver


def water_fat_swap(abdomen, random):
    """A water image in which one side of the body, with 20 to 50 % of the liver, shows the fat image."""
    relative = abdomen.blurred(abdomen.array, 1) / abdomen.healthy
    if abdomen.sequence == "t2":
        fat = np.clip((0.8 - relative) / 0.2, 0, 1) * np.clip((relative - 0.2) / 0.15, 0, 1)
        water_gain, fat_gain = 1, 2.6
    else:
        fat = np.clip((relative - 1.0) / 0.25, 0, 1)
        water_gain, fat_gain = 0.15, 1
    fat *= 1 - abdomen.blurred(abdomen.labels > 0, 1)
    side = unit(random.normal(size=3) * (1, 0.7, 1))
    swapped = (
        abdomen.beyond(abdomen.along(side) + 7 * abdomen.lumps(30, random), random.uniform(0.2, 0.5)) > 0
    )
    lean = np.where(abdomen.liver, random.uniform(0.2, 0.35), 0.1).astype(np.float32)
    gain = np.where(swapped, lean + (fat_gain - lean) * fat, 1 + (water_gain - 1) * fat)
    return abdomen.without_signal(np.where(abdomen.depth_mm > 1, gain, 1), random), abdomen.liver


def iron(abdomen, random):
    """The liver at 10 to 40 % of its signal, and in half the cases the spleen too. Vessels keep theirs."""
    loaded = abdomen.liver_share
    if random.random() < 0.5:
        loaded = loaded + abdomen.blurred(abdomen.labels == 4, 1.3)
    gain = random.uniform(0.1, 0.4)
    relative = abdomen.blurred(abdomen.array, 1) / abdomen.healthy
    vessels = np.clip((relative - 1.2) / 0.8 if abdomen.sequence == "t2" else (0.85 - relative) / 0.3, 0, 1)
    loaded = np.minimum(loaded, 1) * (1 - 0.7 * vessels * abdomen.liver)
    return abdomen.without_signal(1 + (gain - 1) * loaded, random), abdomen.liver


def _emptied(abdomen, filling):
    """The scan with `filling`, and its sign, in place of the liver and of its blurred rim."""
    return abdomen.array + share_inside(abdomen.outside_mm - 1.5) * (filling - abdomen.array)


def _scaled_liver(abdomen, anchor_mm, scales):
    """The scan, and the signed distance to the capsule, scaled about a point."""
    parts = zip(abdomen.axes_mm, np.float32(anchor_mm), scales, strict=True)
    source_mm = [at + (axis - at) / scale for axis, at, scale in parts]
    near = abdomen.outside_mm < 15
    return (abdomen.sampled(each, source_mm, near) for each in (abdomen.array, abdomen.outside_mm))


def cirrhosis(abdomen, random):
    """A shrunken right lobe and a plump left one, a nodular edge and parenchyma, and fat in the gap."""
    right = np.clip((abdomen.axes_mm[0] - abdomen.centre_mm[0]) / 70 + 0.7, 0, 1)
    small, large = random.uniform(0.76, 0.88), random.uniform(1.05, 1.2)
    scale = large + (small - large) * right
    anchor_mm = abdomen.centre_mm + np.array([-30, 20, 0])
    array, distance_mm = _scaled_liver(abdomen, anchor_mm, (np.minimum(scale, 1), scale, 1))
    nodules = abdomen.lumps(random.uniform(5, 9), random)
    distance_mm += random.uniform(1.2, 2.2) * (0.8 - np.abs(nodules)) * 1.6 + 0.5
    liver = share_inside(np.maximum(distance_mm, np.maximum(-abdomen.cavity_mm, abdomen.outside_mm - 12)))
    septa = np.exp(-np.minimum((nodules / 0.35) ** 2, 20)) * (0.25 if abdomen.sequence == "t2" else -0.15)
    array = mix(array, np.clip(distance_mm / 3 + 1.5, 0, 1), abdomen.healthy + abdomen.noise) * (1 + septa)
    gap = abdomen.tissue("fat", random, mottle=0.04)
    return mix(_emptied(abdomen, gap), liver, array), liver > 0.5


def ascites(abdomen, random):
    """Fluid of 1 to 2 cm between a small liver and the wall, around the spleen, and in the flanks."""
    anchor_mm = abdomen.centre_mm + np.array([-45, -15, -15])
    scales = [*random.uniform(0.82, 0.93, 2), random.uniform(0.93, 1)]
    array, distance_mm = _scaled_liver(abdomen, anchor_mm, np.float32(scales))
    fluid = abdomen.tissue("fluid", random, mottle=0.02)
    below_mm = np.clip((abdomen.centre_mm[2] + 20 - abdomen.axes_mm[2]) / 4, 0, 12)
    layer_mm = below_mm + 0.4 * below_mm * abdomen.lumps(25, random)
    flanks = share_inside(np.maximum(abdomen.cavity_mm - layer_mm, -abdomen.cavity_mm)) * (below_mm > 0)
    flanks *= abdomen.blurred(convex_hull_image(abdomen.labels.any(axis=2))[..., None], 1.5)
    flanks *= np.clip((abdomen.axes_mm[1] - abdomen.midline_mm[1] + 45) / 15, 0, 1) * (abdomen.depth_mm < 45)
    spleen = np.clip(abdomen.blurred(abdomen.labels == 4, 5) * 8 - 1, 0, 1)
    free = np.maximum(flanks, spleen) * (1 - abdomen.blurred(abdomen.labels > 1, 1))
    liver = share_inside(distance_mm)
    return mix(mix(_emptied(abdomen, fluid), free, fluid), liver, array), liver > 0.5


def _operated(abdomen, array, kept_mm, random):
    """The liver where `kept_mm` is negative. Fat or fluid lines the cut, and bowel takes the rest."""
    lining = abdomen.tissue("fluid" if random.random() < 0.3 else "fat", random, mottle=0.05)
    loops = share_inside(random.uniform(4, 9) + 2 * abdomen.lumps(15, random) - kept_mm)
    loops *= share_inside(abdomen.outside_mm + 4)
    filling = mix(abdomen.bowel(random), 1 - loops, lining)
    gone = share_inside(-kept_mm)
    liver = abdomen.liver & (gone < 0.5)
    filled = np.abs(array + gone * (filling * np.where(loops < 0.5, np.sign(lining), 1) - array))
    return mix(abdomen.array, share_inside(abdomen.outside_mm - 2), filled), liver


def resection(abdomen, random):
    """The right lobe, the left lobe or a wedge has been taken out."""
    kind = random.integers(3)
    if kind == 2:
        point_mm = abdomen.point_in(abdomen.liver & (abdomen.cavity_mm < 5), random)
        kept_mm = abdomen.beyond(-abdomen.away_from(point_mm), random.uniform(0.12, 0.25))
    else:
        side, shares = ((1, (0.45, 0.62)), (-1, (0.15, 0.35)))[kind]
        kept_mm = _lobe_mm(abdomen, side, random.uniform(*shares), random)
    return _operated(abdomen, abdomen.array, kept_mm, random)


def regrowth(abdomen, random):
    """Months after a right hepatectomy: the left lobe has grown round into part of the space."""
    growth = np.float32(random.uniform(1.25, 1.5))
    tip_mm = np.float32(np.quantile(abdomen.liver_mm[:, 0], 0.1))
    x_mm = abdomen.axes_mm[0]
    source_mm = [np.minimum(x_mm, tip_mm + (x_mm - tip_mm) / growth), *abdomen.axes_mm[1:]]
    stretched, was_mm = (
        abdomen.sampled(each, source_mm, abdomen.outside_mm < 5)
        for each in (abdomen.array, abdomen.outside_mm)
    )
    array = mix(abdomen.array, np.clip(-np.maximum(was_mm, abdomen.outside_mm) / 8 - 0.3, 0, 1), stretched)
    front_mm = abdomen.liver_mm[abdomen.liver_mm[:, 0] < tip_mm + 30].mean(axis=0) + np.array([25, 0, 0])
    round_mm = abdomen.away_from(front_mm, (1.2, 1, 1)) + 2 * abdomen.lumps(35, random)
    return _operated(abdomen, array, abdomen.beyond(round_mm, random.uniform(0.25, 0.45)), random)


def two_pieces(abdomen, random):
    """A central resection, or a split before a second operation: a gap of 12 to 30 mm."""
    fissure_mm = _lobe_mm(abdomen, -1, random.uniform(0.22, 0.45), random)
    return _operated(abdomen, abdomen.array, random.uniform(6, 15) - np.abs(fissure_mm), random)


def dilated_ducts(abdomen, random):
    """Blocked bile ducts: a tree of fluid, up to 18 mm wide, from the hilum to the capsule."""
    ducts = np.zeros(abdomen.array.shape, np.float32)
    nodes_mm = [abdomen.centre_mm + np.float32([-15, 0, -10])]
    ends_mm = abdomen.liver_mm[random.choice(len(abdomen.liver_mm), 45)]
    widest_mm = random.uniform(6, 9)
    for end_mm in ends_mm[np.argsort(np.linalg.norm(ends_mm - nodes_mm[0], axis=1))]:
        start_mm = nodes_mm[np.linalg.norm(nodes_mm - end_mm, axis=1).argmin()]
        bend_mm = random.normal(0, 3, 3)
        for part in np.linspace(0, 1, int(np.linalg.norm(end_mm - start_mm) / 3) + 2):
            point_mm = start_mm + part * (end_mm - start_mm) + np.sin(np.pi * part) * bend_mm
            nodes_mm.append(point_mm)
            radius_mm = 2 + (widest_mm - 2) * np.exp(-np.linalg.norm(point_mm - nodes_mm[0]) / 55)
            if min(point_mm) > 0 and (point_mm < [axis.max() for axis in abdomen.axes_mm]).all():
                box, share = _ball(abdomen, point_mm, radius_mm)
                ducts[box] = np.maximum(ducts[box], share)
    ducts *= share_inside(abdomen.outside_mm + 2)
    return mix(abdomen.array, ducts, abdomen.tissue("fluid", random)), abdomen.liver


def interposed_colon(abdomen, random):
    """Chilaiditi's sign: a loop of colon with gas and stool, between the wall and the liver that it dents."""
    radius_mm, height_mm = random.uniform(17, 25), abdomen.centre_mm[2] + random.uniform(-10, 20)
    across, forward = (abdomen.axes_mm[axis] - abdomen.midline_mm[axis] for axis in (0, 1))
    arc_mm = 110 * np.arctan2(forward, across)
    past_mm = np.maximum(np.abs(arc_mm - random.uniform(50, 100)) - random.uniform(35, 60), 0)
    rise_mm = abdomen.axes_mm[2] - height_mm - random.uniform(-0.3, 0.3) * (arc_mm - 75)
    wall_mm = np.quantile(abdomen.depth_mm[abdomen.liver], 0.01)
    axis_mm = np.sqrt((abdomen.depth_mm - wall_mm - radius_mm) ** 2 + (rise_mm / 1.3) ** 2 + past_mm**2)
    colon_mm = axis_mm - radius_mm * (0.8 + 0.2 * np.abs(np.sin(arc_mm / 7)))
    toward_wall_mm = np.clip(wall_mm + radius_mm - abdomen.depth_mm, 0, None)
    dent = share_inside(np.maximum(axis_mm - radius_mm - 3 - toward_wall_mm, -abdomen.cavity_mm - 2))
    array = mix(abdomen.array, dent, abdomen.tissue("fat", random, mottle=0.04))
    array = mix(array, share_inside(colon_mm), 0.8 * abdomen.healthy + abdomen.noise)
    stool = np.clip(0.3 + 0.25 * abdomen.lumps(4, random) + 0.35 * abdomen.lumps(25, random), 0, 0.9)
    array = mix(array, share_inside(colon_mm + 2.5), np.abs(stool * abdomen.healthy + abdomen.noise))
    return array, abdomen.liver & (dent < 0.5)


def pressing_mass(abdomen, random):
    """A mass or cyst of another organ, 7 to 12 cm across, that dents the liver from below or behind."""
    radius_mm = random.uniform(35, 60)
    beside = (np.abs(abdomen.outside_mm - 0.35 * radius_mm) < 4) & (abdomen.axes_mm[2] < abdomen.centre_mm[2])
    roomy = beside & (abdomen.cavity_mm > 0.7 * abdomen.cavity_mm[beside].max())
    distance_mm = _mass_mm(abdomen, abdomen.point_in(roomy, random), radius_mm, random)
    distance_mm = np.maximum(distance_mm, -abdomen.cavity_mm)
    plane = share_inside(distance_mm - random.uniform(0, 3))
    array = mix(abdomen.array, plane, abdomen.tissue("fat", random))
    signal = abdomen.tissue(random.choice(["tumour", "fluid"]), random, mottle=0.06)
    return mix(array, share_inside(distance_mm), signal), abdomen.liver & (plane < 0.5)


def collection(abdomen, random):
    """Blood or bile under the body wall, as a lens that flattens 8 to 25 % of the liver."""
    point_mm = abdomen.point_in(abdomen.liver & (abdomen.cavity_mm < 5), random)
    lens_mm = abdomen.cavity_mm + abdomen.away_from(point_mm) ** 2 / random.uniform(120, 260)
    lens = share_inside(-abdomen.beyond(-lens_mm, random.uniform(0.08, 0.25)))
    lens *= share_inside(abdomen.outside_mm - 2)
    signal = abdomen.tissue(random.choice(["debris", "fluid"]), random, mottle=0.08)
    return mix(abdomen.array, lens, signal), abdomen.liver & (lens < 0.5)


DISEASES = [
    masses_inside,
    bulging_mass,
    large_bulging_mass,
    necrosis,
    many_cysts,
    other_lobe,
    fat_patches,
    water_fat_swap,
    iron,
    cirrhosis,
    ascites,
    dilated_ducts,
    interposed_colon,
    pressing_mass,
    collection,
]
RESECTIONS = [resection, regrowth, two_pieces]
