"""Focal disease of the liver. All of it belongs to the liver."""

import numpy as np

from .canvas import kind
from .fields import overlap, ramp, unit


def grow_mass(canvas, centre_mm, radius_mm, bulge_mm=4.0, lobulation=0.08):
    """Make room for a mass and add it to the liver; return a view and the distance to the mass."""
    if radius_mm > 14:
        canvas.window(centre_mm, 2 * radius_mm).push(centre_mm, radius_mm)
    view = canvas.window(centre_mm, 1.5 * radius_mm + 6)
    limit_mm = np.minimum(view.outside_mm - 1, overlap(view.outside_mm - bulge_mm, view.cavity_mm()))
    mass_mm = overlap(view.lump_mm(centre_mm, radius_mm, lobulation), limit_mm, 4.0)
    view.include(mass_mm)
    return view, mass_mm


def paint_solid(view, mass_mm, radius_mm, signal, core="necrosis"):
    """Paint a solid mass, with a ragged core if it is large."""
    if radius_mm > 12:
        core_mm = mass_mm + radius_mm * (view.between(0.45, 0.9) + 0.2 * view.noise(0.3 * radius_mm))
        share = view.cover(core_mm, 4)
        signal = signal + share * (view.tissue(core, 0.1) - signal)
    view.paint(view.cover(mass_mm), signal)


def seed_metastases(canvas, count, largest_mm):
    """Scatter metastases of one primary through the liver."""
    contrast = canvas.between(0.88, 1.12)
    sites_mm = canvas.random.choice(canvas.points_mm(canvas.outside_mm < -4), count)
    for number, site_mm in enumerate(sites_mm):
        radius_mm = largest_mm if number == 0 else 4 + (largest_mm - 4) * canvas.between(0, 0.9) ** 2
        view, mass_mm = grow_mass(canvas, site_mm, radius_mm, 2.0, 0.1)
        paint_solid(view, mass_mm, radius_mm, contrast * view.tissue("tumour", 0.09))


@kind
def metastases(canvas):
    """From a few metastases to dozens that run together."""
    seed_metastases(canvas, int(canvas.between(1.7, 6.5) ** 2), canvas.between(12, 32))


@kind
def large_carcinoma(canvas):
    """An encapsulated mosaic tumour with fat, blood or necrosis, which swells its lobe."""
    radius_mm, patient = canvas.between(26, 58), canvas.patient
    centre_mm = canvas.site_mm(canvas.outside_mm < -8, canvas.outside_mm < -0.4 * radius_mm)
    view, mass_mm = grow_mass(canvas, centre_mm, radius_mm, 8.0)
    tiles = view.noise(0.42 * radius_mm)
    signal = view.tissue("tumour", 0.08) * patient.pick(view.between(0.75, 1.05), view.between(0.95, 1.3))
    fatty = view.between(0, 1) < 0.4
    signal *= 1 + ramp(tiles, 0, 0.4) * (
        patient.pick(-0.15, 0.25, -0.4) if fatty else patient.pick(0.25, -0.15)
    )
    walls = np.maximum(0.55 * ramp(np.abs(tiles), 0.18, 0), view.cover(-mass_mm - 2.5))
    signal += walls * (view.tissue("fibrosis") - signal)
    paint_solid(view, mass_mm, radius_mm, signal, view.random.choice(["necrosis", "blood"]))


@kind
def exophytic_tumour(canvas):
    """A tumour with a central scar that hangs from the underside of the liver on a broad base."""
    patient, radius_mm = canvas.patient, canvas.between(18, 38)
    site_mm, normal = canvas.surface_site_mm(
        patient.outward[2] < -0.25,
        patient.spine_mm > radius_mm + 10,
        patient.skin_mm > patient.wall_mm + 0.7 * radius_mm,
        patient.spine_mm > radius_mm + 35,
        patient.outward[2] < -0.5,
    )
    centre_mm = site_mm + normal * radius_mm * canvas.between(-0.3, 0.2)
    view, mass_mm = grow_mass(canvas, centre_mm, radius_mm, 60.0)
    liverlike = view.between(0, 0.7)
    signal = (1 - liverlike) * view.tissue("tumour", 0.12) + liverlike * patient.liver_signal
    paint_solid(view, mass_mm, 0.95 * radius_mm, signal, "oedema")


@kind
def giant_haemangioma(canvas):
    """A lobulated, sharply drawn mass under the capsule, with a cleft."""
    radius_mm = canvas.between(20, 50)
    centre_mm = canvas.site_mm(np.abs(canvas.outside_mm + 0.45 * radius_mm) < 5)
    view, mass_mm = grow_mass(canvas, centre_mm, radius_mm, 7.0, 0.13)
    signal = view.tissue("haemangioma", 0.05)
    cleft = ramp(np.abs(view.noise(0.5 * radius_mm)), 0.4, 0.1) * ramp(mass_mm, -7, -0.6 * radius_mm)
    view.paint(view.cover(mass_mm), signal + cleft * (view.tissue("fluid") - signal))


@kind
def polycystic_liver(canvas):
    """Thin-walled cysts of all sizes, a few of them haemorrhagic, that bulge from the surface."""
    count, largest_mm = int(canvas.between(3, 12) ** 2), canvas.between(16, 34)
    fluid, placed = canvas.tissue("fluid"), []
    for number, site_mm in enumerate(canvas.random.choice(canvas.points_mm(canvas.outside_mm < -3), count)):
        radius_mm = max(largest_mm * (1 + number) ** -0.3, 4) * canvas.between(0.75, 1.1)
        if any(np.linalg.norm(site_mm - at_mm) < 0.8 * (radius_mm + size_mm) for at_mm, size_mm in placed):
            continue
        placed.append((site_mm, radius_mm))
        view, cyst_mm = grow_mass(canvas, site_mm, radius_mm, 9.0, 0.035)
        inside = view.tissue("blood") if view.between(0, 1) < 0.08 else fluid * view.between(0.93, 1.07)
        wall = 0.7 * ramp(cyst_mm, -2.2, -0.3)
        view.paint(view.cover(cyst_mm), inside + wall * (0.9 * view.patient.liver_signal - inside))


@kind
def abscess(canvas):
    """A cluster of pus-filled locules with a thick wall, oedema around it and sometimes gas."""
    radius_mm = canvas.between(20, 46)
    centre_mm = canvas.site_mm(canvas.outside_mm < -8, canvas.outside_mm < -0.55 * radius_mm)
    view, mass_mm = grow_mass(canvas, centre_mm, radius_mm, 2.0, 0.13)
    halo = ramp(mass_mm, 0.3 * radius_mm, 0) * view.cover(view.outside_mm)
    view.image *= 1 + halo * view.patient.pick(0.5, -0.15)
    pus = view.cover(mass_mm + 4.5) * ramp(np.abs(view.noise(0.5 * radius_mm) + 0.5), 0.05, 0.35)
    signal = view.tissue("oedema", 0.06)
    signal += pus * (view.tissue("pus", 0.1) - signal)
    if view.between(0, 1) < 0.4:
        level_mm = float(centre_mm[1]) + 0.45 * radius_mm - view.axes_mm[1]
        signal += view.cover(np.maximum(mass_mm + 4.5, level_mm)) * (view.tissue("gas") - signal)
    view.paint(view.cover(mass_mm, 2), signal)


@kind
def obstructed_ducts(canvas):
    """An ill-defined tumour at the hilum, and a tree of dilated bile ducts behind it."""
    points_mm = canvas.points_mm(canvas.outside_mm < -7)
    hilum_mm = points_mm[np.linalg.norm(points_mm - points_mm.mean(0) - (-12, 0, -15), axis=1).argmin()]
    ducts_mm = np.full_like(canvas.outside_mm, 12)
    branches = [(hilum_mm, canvas.random.choice(points_mm, 400), canvas.between(4.5, 8), 0)]
    while branches:
        start_mm, served_mm, radius_mm, generation = branches.pop()
        if generation > 4 or len(served_mm) < 6:
            continue
        centred = served_mm - served_mm.mean(0)
        side = centred @ np.linalg.svd(centred, full_matrices=False)[2][0] > 0
        for half_mm in (served_mm[side], served_mm[~side]):
            if len(half_mm):
                step_mm = 0.65 * (half_mm.mean(0) - start_mm) + 4 * unit(canvas.random.normal(size=3))
                view = canvas.window(start_mm + step_mm / 2, np.abs(step_mm).max() / 2 + 14)
                tube_mm = view.tube_mm(start_mm, start_mm + step_mm) - radius_mm
                ducts_mm[view.part] = np.minimum(ducts_mm[view.part], tube_mm)
                branches.append((start_mm + step_mm, half_mm, 0.82 * radius_mm, generation + 1))
    ducts_mm = np.maximum(ducts_mm + 0.6 * canvas.noise(7), canvas.outside_mm + 2)
    canvas.paint(canvas.cover(ducts_mm), canvas.tissue("bile"))
    view, mass_mm = grow_mass(canvas, hilum_mm, canvas.between(11, 26), 1.0, 0.17)
    view.paint(view.cover(mass_mm, 4), 0.92 * view.tissue("tumour", 0.1))


@kind
def ablation_zones(canvas):
    """Coagulated zones with an inflamed rim, some with tumour growing back at the edge."""
    for site_mm in canvas.random.choice(
        canvas.points_mm(canvas.outside_mm < -8), canvas.random.integers(1, 4)
    ):
        radius_mm = canvas.between(14, 28)
        view = canvas.window(site_mm, 2.2 * radius_mm)
        probe_mm = 0.4 * radius_mm * unit(view.random.normal(size=3) * (1, 1, 0.3))
        zone_mm = view.tube_mm(site_mm - probe_mm, site_mm + probe_mm) - radius_mm + 1.5 * view.noise(12)
        rim = ramp(zone_mm, -5, -1.5)
        signal = view.tissue("coagulum", 0.14) * (1 - rim) + rim * view.tissue("tumour")
        view.paint(view.cover(np.maximum(zone_mm, view.outside_mm)), signal)
        if view.between(0, 1) < 0.4:
            regrowth_mm = np.maximum(view.lump_mm(site_mm + 3 * probe_mm, 0.5 * radius_mm), view.outside_mm)
            view.paint(view.cover(regrowth_mm), view.tissue("tumour", 0.08))
