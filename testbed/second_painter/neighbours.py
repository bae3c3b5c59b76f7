"""Things that lie against the liver or press on it. None of them belongs to it."""

import numpy as np

from .canvas import kind
from .fields import blur, overlap, ramp, signed_distance_mm, unit
from .focal import paint_solid, seed_metastases


def pour_ascites(canvas, depth_mm, roughness_mm=0.0):
    """Float the liver off the body wall, except at its bare area, and fill the recesses with fluid."""
    patient = canvas.patient
    right, anterior, superior = patient.outward
    free = ramp(right + 0.7 * anterior + 0.5 * np.abs(superior), -0.55, 0.5) * ramp(patient.spine_mm, 10, 45)
    depth_mm = depth_mm * free * np.clip(1 + 0.25 * canvas.noise(55), 0.3, 2)
    gap_mm = canvas.retreat(depth_mm)
    canvas.outside_mm += np.maximum(roughness_mm + 0.5 * np.std(roughness_mm), 0) * ramp(depth_mm, 0.3, 3)
    reach_mm = 2.2 + 0.7 * depth_mm * ramp(superior, -0.1, -0.5) * ramp(canvas.cavity_mm(), -2, -14)
    reach_mm = np.where(patient.labels[patient.box] > 1, 0, reach_mm)
    pool_mm = np.maximum(patient.outside_mm - reach_mm, -canvas.outside_mm) + 6 * ramp(depth_mm, 3, 0.3)
    canvas.paint(canvas.cover(np.minimum(gap_mm, pool_mm)), canvas.tissue("fluid", 0.06, 40))


@kind
def peritoneal_spread(canvas):
    """Deposits that scallop the liver from outside, with some ascites and metastases inside."""
    patient = canvas.patient
    if canvas.between(0, 1) < 0.5:
        seed_metastases(canvas, 4, 14.0)
    pour_ascites(canvas, canvas.between(3, 9))
    name = canvas.random.choice(["mucus", "tumour"])
    facing = (patient.outward[0] + patient.outward[1] > 0.1) & (patient.spine_mm > 30)
    sites_mm = canvas.points_mm(facing & (np.abs(patient.outside_mm - 1) < 2))
    for site_mm in canvas.random.choice(sites_mm, canvas.random.integers(5, 16)):
        radius_mm = canvas.between(11, 23)
        view = canvas.window(site_mm, 1.5 * radius_mm + 5)
        lump_mm = view.lump_mm(site_mm, radius_mm) + 0.3 * np.abs(patient.outside_mm[view.part])
        view.paint(
            view.cover(np.maximum(lump_mm, patient.outside_mm[view.part] - 2.5)), view.tissue(name, 0.1)
        )
        view.exclude(lump_mm)


@kind
def subcapsular_collection(canvas):
    """A lens of blood, bile or pus that flattens the side of the liver."""
    patient, reach_mm = canvas.patient, canvas.between(55, 100)
    site_mm, normal = canvas.surface_site_mm(patient.outward[0] > 0.6, np.abs(patient.outward[2] - 0.3) < 0.2)
    view = canvas.window(site_mm, reach_mm)
    lens = np.maximum(1 - (view.radius_mm(site_mm) / reach_mm) ** 2, 0)
    gap_mm = view.retreat(lens * view.facing(normal) * reach_mm * view.between(0.18, 0.36))
    name = view.random.choice(["blood", "blood", "bile", "pus"])
    signal = view.tissue(name, 0.2 if name == "blood" else 0.05, 18)
    sediment = ramp(view.axes_mm[1], site_mm[1] - 0.3 * reach_mm + 3, site_mm[1] - 0.3 * reach_mm - 3)
    signal *= 1 + sediment * view.between(0, 1) * patient.pick(-0.45, 0.15)
    signal += 0.7 * ramp(gap_mm, -2.5, 0) * (view.tissue("fibrosis") - signal)
    view.paint(view.cover(gap_mm), signal)


@kind
def pleural_effusion(canvas):
    """Fluid and collapsed lung behind and above the liver, beyond a thin diaphragm."""
    patient, (x_mm, y_mm, z_mm) = canvas.patient, canvas.axes_mm
    points_mm = canvas.points_mm()
    level_mm = float(np.percentile(points_mm[:, 1], canvas.between(20, 55)))
    base_mm = float(np.percentile(points_mm[:, 2], canvas.between(25, 50)))
    above = ramp(z_mm, base_mm - 15, base_mm + 40)
    behind = ramp(patient.outward[1], 0.1, -0.7) * ramp(y_mm, level_mm + 20, level_mm - 15)
    medial_mm = float(np.percentile(points_mm[points_mm[:, 1] < level_mm, 0], 8))
    behind *= ramp(x_mm, medial_mm - 5, medial_mm + 30)
    gap_mm = canvas.retreat(canvas.between(10, 26) * above * behind * ramp(patient.spine_mm, 0, 25))
    canvas.paint(canvas.cover(gap_mm), canvas.tissue("muscle"))
    # The chest is as wide as the liver below it, and the part of it that is not liver faces upwards.
    shadow = patient.liver[patient.box].any(2)
    chest_mm = (
        blur(signed_distance_mm(shadow, canvas.spacing_mm[:2]), 6, canvas.spacing_mm[:2])[:, :, None] - 3
    )
    chest_mm = overlap(overlap(chest_mm, canvas.cavity_mm()), 3 - patient.spine_mm)
    chest_mm = overlap(chest_mm + 0.2 * np.maximum(z_mm - points_mm[:, 2].max(), 0), medial_mm - x_mm, 20.0)
    chest_mm = np.maximum(chest_mm, 30 * (-0.05 - patient.outward[2]))
    space_mm = overlap(np.minimum(chest_mm, patient.outside_mm - 2), 3 - canvas.outside_mm, 2.0)
    meniscus_mm = 22 * ramp(patient.skin_mm, patient.wall_mm + 35, patient.wall_mm)
    fluid_mm = overlap(space_mm, np.maximum(y_mm - level_mm - meniscus_mm, base_mm - z_mm))
    lung = canvas.cover(overlap(fluid_mm + 4, level_mm - 20 - y_mm + 5 * canvas.noise(25)))
    signal = (1 - lung) * canvas.tissue("fluid", 0.06, 30) + lung * canvas.tissue("collapsed lung", 0.15)
    canvas.paint(canvas.cover(fluid_mm), signal)


@kind
def adrenal_mass(canvas):
    """A mass above the right kidney that dents the liver from behind, with a thin plane between them."""
    patient, radius_mm = canvas.patient, canvas.between(20, 44)
    points_mm = canvas.points_mm()
    kidneys_mm = canvas.points_mm(np.isin(patient.labels[patient.box], (2, 3)))
    kidney_mm = kidneys_mm[kidneys_mm[:, 0] > points_mm[:, 0].mean() - 40]
    pole_mm = points_mm.mean(0) + np.float32((-10, -45, -20))
    if len(kidney_mm):
        pole_mm = kidney_mm[kidney_mm[:, 2] > kidney_mm[:, 2].max() - 15].mean(0) + np.float32((0, 10, 14))
    clear_mm = canvas.points_mm((np.abs(canvas.outside_mm - 6) < 3) & (patient.spine_mm > 0.4 * radius_mm))
    centre_mm = clear_mm[np.linalg.norm(clear_mm - pole_mm, axis=1).argmin()]
    view = canvas.window(centre_mm, 2 * radius_mm)
    view.push(centre_mm, radius_mm)
    mass_mm = overlap(view.lump_mm(centre_mm, radius_mm, 0.05), view.cavity_mm())
    view.paint(view.cover(mass_mm - 1.8), patient.pick(0.55, 1.35, 0.25) * patient.healthy_signal)
    signal = view.tissue("tumour", 0.12) * patient.pick(view.between(0.8, 1.2), 1.05, view.between(0.7, 1.1))
    paint_solid(view, mass_mm, radius_mm, signal, view.random.choice(["necrosis", "blood"]))
    view.exclude(mass_mm - 1.8)


def fill_with_bowel(canvas, space_mm, loops, radius_mm=(9.0, 18.0)):
    """Fill a space with mesenteric fat and loops of bowel. The liver must already have left it."""
    patient = canvas.patient
    sign = patient.pick(1, 1, -1)  # Fat and water have opposite signs in opposed phase.
    fat = sign * patient.fat_signal * (0.97 + 0.035 * canvas.noise(22) + 0.03 * canvas.noise(5))
    strands = ramp(np.abs(canvas.noise(13)), 0.25, 0) * ramp(canvas.noise(9), 0.1, 1.3)
    signal = fat + strands * patient.pick(0.8, 0.5, 0.35) * (patient.signal("oedema") - fat)
    sites_mm = canvas.points_mm(space_mm < -7)
    for site_mm in canvas.random.choice(sites_mm, loops) if len(sites_mm) else ():
        width_mm = canvas.between(*radius_mm)
        half_mm = canvas.between(8, 24) * unit(canvas.random.normal(size=3))
        view = canvas.window(site_mm, np.abs(half_mm).max() + width_mm + 8)
        folds = np.abs(np.sin(view.along_mm(unit(half_mm)) / 4.5 + 0.6 * view.noise(14)))
        loop_mm = view.tube_mm(site_mm - half_mm, site_mm + half_mm) - width_mm * (0.84 + 0.16 * folds)
        loop_mm = overlap(loop_mm + 1.5 * view.noise(14), space_mm[view.part] + 2.5)
        if width_mm > 13:
            content = np.abs(view.tissue("stool", 0.55, 6))
            gas = ramp(view.offsets_mm(site_mm)[1] + 5 * view.noise(8), -3, 3) * view.between(0.7, 1)
            content += gas * (view.tissue("gas") - content)
        else:
            content = view.tissue(view.random.choice(["pus", "oedema"]), 0.25, 6)
        lumen = view.cover(loop_mm + 2.6) * (0.55 + 0.45 * ramp(folds, 0.1, 0.5))
        loop = lumen * content + (1 - lumen) * view.tissue("bowel wall")
        signal[view.part] += view.cover(loop_mm) * (loop - signal[view.part])
    share = canvas.cover(space_mm)
    old = canvas.image.copy()
    if sign < 0:
        old *= 1 - 2 * ramp(old / patient.healthy_signal, 1.1, 1.35) * (canvas.outside_mm > 2)
    mixed = blur(old + share * (signal - old), 0.55 * canvas.spacing_mm[0], canvas.spacing_mm)
    np.copyto(canvas.image, np.abs(mixed + share * canvas.grain()), where=share > 0)


@kind
def interposed_colon(canvas):
    """Colon and its fat between the liver and the front of the body wall."""
    patient, reach_mm = canvas.patient, canvas.between(60, 95)
    right, anterior, superior = patient.outward
    site_mm, normal = canvas.surface_site_mm(anterior > 0.4, right > 0.3, np.abs(superior - 0.3) < 0.2)
    lens = ramp(canvas.radius_mm(site_mm), reach_mm, 0.25 * reach_mm) * canvas.facing(normal)
    fill_with_bowel(canvas, canvas.retreat(lens * canvas.between(22, 36)), 7, (14.0, 20.0))
