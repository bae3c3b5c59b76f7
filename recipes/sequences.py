"""Painting CT anatomy with the tissue contrasts of MR sequences."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from liverflow.imaging.volume import Array
from liverflow.training.network.fields import log_uniform
from liverflow.training.network.subjects import Palette
from recipes.ct_anatomy import FAT_HU, HOUNSFIELD, Tissue

_NAMES = "fat muscle liver spleen cortex medulla artery vein fluid bowel pancreas marrow"
# How often each sequence is drawn, then rough relative signals; negative fat is opposed in phase.
# fmt: off
_SEQUENCES = {
    "T1 in-phase":       (15, (1.00, 0.36, 0.52, 0.38, 0.40, 0.30, 0.28, 0.28, 0.18, 0.40, 0.52, 0.55)),
    "T1 opposed-phase":  (14, (-0.85, 0.40, 0.50, 0.40, 0.44, 0.33, 0.30, 0.30, 0.18, 0.42, 0.52, 0.20)),
    "T1 water":          (10, (0.13, 0.50, 0.70, 0.52, 0.55, 0.40, 0.38, 0.38, 0.20, 0.52, 0.72, 0.28)),
    "arterial":          (9, (0.12, 0.32, 0.44, 0.68, 0.85, 0.42, 1.10, 0.48, 0.13, 0.52, 0.68, 0.22)),
    "portal venous":     (15, (0.13, 0.33, 0.64, 0.74, 0.88, 0.74, 0.92, 0.92, 0.14, 0.56, 0.62, 0.24)),
    "delayed":           (8, (0.15, 0.40, 0.64, 0.66, 0.85, 0.88, 0.78, 0.78, 0.16, 0.58, 0.56, 0.28)),
    "hepatobiliary":     (6, (0.12, 0.33, 0.88, 0.44, 0.58, 0.55, 0.44, 0.44, 0.15, 0.42, 0.44, 0.22)),
    "T2":                (9, (0.80, 0.15, 0.22, 0.42, 0.55, 0.62, 0.07, 0.10, 1.10, 0.33, 0.30, 0.38)),
    "T2 fat-suppressed": (20, (0.14, 0.17, 0.27, 0.65, 0.75, 0.82, 0.08, 0.15, 1.20, 0.40, 0.34, 0.18)),
    "balanced SSFP":     (5, (-0.85, 0.20, 0.28, 0.42, 0.48, 0.55, 0.80, 0.75, 1.00, 0.33, 0.32, 0.25)),
    "diffusion":         (2, (0.04, 0.10, 0.30, 0.85, 0.65, 0.60, 0.04, 0.05, 0.35, 0.33, 0.36, 0.12)),
    "Dixon fat":         (2, (1.00, 0.07, 0.09, 0.04, 0.04, 0.04, 0.04, 0.04, 0.04, 0.06, 0.12, 0.50)),
}
# fmt: on
_SHARES = np.array([share for share, _ in _SEQUENCES.values()], float)
_SIGNALS = np.array([signals for _, signals in _SEQUENCES.values()])
_FAT_SHARE = np.clip(HOUNSFIELD / FAT_HU, 0, 1)
_UNENHANCED_HU = 40  # of soft tissue and blood


def _tissue_signals(random: np.random.Generator, sequence: str | None) -> SimpleNamespace:
    signals = _SIGNALS[random.choice(len(_SIGNALS), p=_SHARES / _SHARES.sum())]
    if sequence:
        signals = np.array(_SEQUENCES[sequence][1])
    signals = signals * np.exp(random.normal(0, random.uniform(0.05, 0.25), signals.size))
    if random.random() < 0.07 and not sequence:
        signals = random.uniform(0.05, 1, signals.size)
    signal = SimpleNamespace(**dict(zip(_NAMES.split(), signals, strict=True)))
    if abs(signal.fat) < 0.25:  # suppression varies; in water images fat cancels at borders
        signal.fat *= log_uniform(random, 0.5, 3.6) * random.choice([1, 1, 1, -1])
    else:
        signal.fat *= random.uniform(0.7, 1.3)
    signal.liver_vein = (
        signal.vein if random.random() < 0.75 else signal.liver * log_uniform(random, 0.3, 2.5)
    )
    if signal.fluid > 2 * signal.liver and random.random() < 0.55:  # slow blood is bright on T2
        signal.liver_vein = signal.liver * random.uniform(1.5, 3.2)
        if 0 < -signal.fat < 0.55 or random.random() < 0.35:  # and fat is often only half suppressed
            signal.fat = signal.liver * random.uniform(0.45, 1)
    if random.random() < 0.08:  # iron or fat
        signal.liver *= random.uniform(0.2, 0.7)
    return signal


def paint_ct(medians_hu: Array, random: np.random.Generator) -> Palette:
    """A palette for one subject, from the median CT value of each of its tissues."""
    style = random.random()
    if style < 0.1:
        return _paint_without_labels(random)
    if style < 0.22:
        return _paint_as_ct(medians_hu, random)
    return paint_as_mri(medians_hu, random)


def paint_as_mri(medians_hu: Array, random: np.random.Generator, sequence: str | None = None) -> Palette:
    """A palette like that of the named sequence, or else of a random one."""
    s = _tissue_signals(random, sequence)

    def content() -> float:
        return float(random.choice([s.fluid, s.bowel, s.liver, 0.05, 0.7]) * random.uniform(0.7, 1.2))

    def around(tissue: Tissue, offsets_hu: list[float], signals: list[float]) -> Array:
        return np.interp(HOUNSFIELD - medians_hu[tissue], offsets_hu, signals)

    def textured(tissue: Tissue, signal: float) -> Array:
        slope = random.normal(0, 0.2)
        return around(tissue, [-60, 60], [signal * (1 - slope), signal * (1 + slope)])

    table = np.zeros((len(Tissue), 256))
    wall = [s.muscle, s.muscle, (s.muscle + s.vein) / 2, s.marrow, 0.3 * s.marrow]
    table[[Tissue.WALL, Tissue.SKIN]] = np.interp(HOUNSFIELD, [0, 65, 120, 180, 275], wall)
    blood = s.liver if random.random() < 0.3 else (s.artery + s.vein) / 2  # motion greys a dark heart
    heart = [s.muscle, (s.muscle + s.liver) / 2, blood * random.uniform(0.7, 1.3)]
    table[Tissue.CHEST] = np.interp(HOUNSFIELD, [20, 80, max(medians_hu[Tissue.AORTA] - 15, 100)], heart)
    for loop in (Tissue.BOWEL_A, Tissue.BOWEL_B, Tissue.BOWEL_C):
        table[loop] = np.interp(HOUNSFIELD, [15, 55, 100, 170], [content(), s.bowel, s.bowel, content()])
    table[Tissue.BONE] = np.interp(HOUNSFIELD, [50, 120, 235, 275], [s.muscle, s.marrow, s.marrow, 0.1])
    darker = s.liver * log_uniform(random, 0.55, 1.6)
    liver = [darker, s.liver, s.liver, s.liver_vein]
    table[Tissue.LIVER] = around(
        Tissue.LIVER, [-70, -12, random.uniform(4, 12), random.uniform(25, 55)], liver
    )
    table[Tissue.SPLEEN] = textured(Tissue.SPLEEN, s.spleen)
    table[Tissue.KIDNEY] = around(Tissue.KIDNEY, [-120, -35, 20], [s.fluid, s.medulla, s.cortex])
    table[Tissue.GALLBLADDER] = s.fluid if random.random() < 0.65 else random.uniform(0.1, 1.1)
    table[Tissue.STOMACH_CONTENT] = textured(Tissue.STOMACH_CONTENT, content())
    table[Tissue.STOMACH] = textured(Tissue.STOMACH, s.bowel)
    table[Tissue.AORTA] = textured(Tissue.AORTA, s.artery)
    table[Tissue.VENA_CAVA] = textured(Tissue.VENA_CAVA, s.vein * random.uniform(0.75, 1.15))
    table[Tissue.PORTAL_VEIN] = textured(Tissue.PORTAL_VEIN, s.liver_vein)
    table[Tissue.PANCREAS] = textured(Tissue.PANCREAS, s.pancreas)

    # Fat gets the CT's own grain, or else the network takes any grey that is not flat for liver.
    grain = random.normal(0, 0.22 if abs(s.fat) < 0.55 else 0.06)
    fat = s.fat * np.interp(HOUNSFIELD, [-125, FAT_HU], [1 - grain, 1 + grain])
    table = table * (1 - _FAT_SHARE) + fat * _FAT_SHARE
    table[Tissue.AIR] = 0
    is_slow = s.fluid > 2 * s.liver  # T2 takes many breaths
    motion_chance = 0.85 if is_slow else 0.15 if s.fat < -0.4 else 0.4
    return replace(_palette(table), fat=float(s.fat), motion_chance=motion_chance)


def _paint_without_labels(random: np.random.Generator) -> Palette:
    """A curve of the CT value alone, so that no edge is drawn by a label."""
    soft = np.sort(random.uniform(0.15, 1, 4))[:: random.choice([1, 1, -1])]
    fat = random.uniform(0.03, 0.2) if random.random() < 0.6 else random.uniform(0.6, 1.2)
    curve = np.interp(HOUNSFIELD, [FAT_HU, 0, 60, 120, 200, 275], [fat, *soft, random.uniform(0, 0.6)])
    table = np.tile(curve, (len(Tissue), 1))
    table[Tissue.BONE] *= random.uniform(0.2, 1)
    table[Tissue.AIR] = 0
    return _palette(table)


def _paint_as_ct(medians_hu: Array, random: np.random.Generator) -> Palette:
    """CT in a window for soft tissue. BTCV is in the portal phase; other phases keep less of its contrast."""
    kept = random.choice([1, 1, 0.08, random.uniform(0.1, 1)])
    values_hu = np.minimum(HOUNSFIELD, _UNENHANCED_HU) + kept * np.maximum(HOUNSFIELD - _UNENHANCED_HU, 0)
    table = np.tile(values_hu, (len(Tissue), 1))
    table[Tissue.BONE] = HOUNSFIELD
    if kept < 1:
        above_hu = medians_hu[Tissue.LIVER] - np.interp(medians_hu[Tissue.LIVER], HOUNSFIELD, values_hu)
        table[Tissue.LIVER] += min(above_hu, random.uniform(0, 20)) * (1 - _FAT_SHARE)
        if random.random() < 0.3:  # the arterial phase
            table[[Tissue.AORTA, Tissue.KIDNEY, Tissue.SPLEEN]] = HOUNSFIELD
    if random.random() < 0.15:  # a fatty liver
        table[Tissue.LIVER] -= random.uniform(15, 60) * (1 - _FAT_SHARE)
    table = np.interp(table, [random.uniform(-190, -40), random.uniform(160, 280)], [0, 1])
    table[Tissue.AIR] = 0
    return _palette(table)


def _palette(table: Array) -> Palette:
    """The CT labels take in some of the fat around the liver; the target does not."""
    liver = np.zeros(table.shape, np.float32)
    fat = float(table[Tissue.WALL, 0])
    # Opposed fat draws a black line around the liver, which CHAOS's labels take in.
    liver[Tissue.LIVER] = 1 - _FAT_SHARE ** (3 if fat < -0.4 else 1)
    return Palette(table.astype(np.float32).ravel(), liver.ravel(), fat)
