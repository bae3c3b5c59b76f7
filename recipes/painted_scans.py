"""Whole CT scans painted as MRI, on which the open network's limits are set without any real MRI."""

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.training.network.subjects import LIVER, ORGAN_NUMBERS
from testbed.cases import grouped_cases
from testbed.painter.abdomen import Abdomen
from testbed.painter.degradations import MILD, degrade, noise, shading, slices
from testbed.painter.diseases import DISEASES, RESECTIONS

_WHITE = 1000
_LABELS = {"kidney": 2, "spleen": 4}  # as `Abdomen` numbers them
_CONTRASTS = 8  # for each patient
_GROUPS = {"mild": (MILD, 1), "disease": (DISEASES, 2), "resection": (RESECTIONS, 1)}


def painted_cases(subjects):
    """The group, the case and the spleen's reference, for each run."""
    for turn in range(_CONTRASTS * len(subjects)):
        number = turn // _CONTRASTS
        abdomen = painted_abdomen(subjects[number], [turn])
        for group, case in grouped_cases(f"ct {number}", abdomen, turn, _GROUPS):
            yield group, case, abdomen.labels == _LABELS["spleen"]


def painted_abdomen(subject, seed):
    """In a random contrast, with slices of 5 to 9 mm, shading and noise. `seed` is a sequence of numbers."""
    random = np.random.default_rng(seed)
    palette = subject.paint(random)
    signal = palette.signal[subject.codes]
    scan = Volume((_WHITE * np.abs(signal)).T, np.diag([*subject.spacing_mm[::-1], 1]))
    step_mm = random.uniform(5, 9)

    def thick(mask):
        return degrade(scan, mask.T, slices, step_mm)

    thickened, liver = thick(palette.liver[subject.codes] > 0.5)
    labels = liver.astype(np.uint8)
    for name, label in _LABELS.items():
        labels[thick(subject.organs == ORGAN_NUMBERS[name])[1] & ~liver] = label
    shaded, _ = shading(thickened, liver, random.uniform(0, 0.4), random)
    noisy, _ = noise(shaded, liver, random.uniform(8, 30), random)
    return Abdomen(noisy, labels, _nearest_sequence(palette, np.abs(signal[subject.organs == LIVER])))


def _nearest_sequence(palette, liver_signals):
    """Of the three for which diseases can be painted. It decides how bright their fat is."""
    if palette.fat < -np.median(liver_signals):
        return "t1-opposed"
    return "t1" if palette.fat > np.median(liver_signals) else "t2"
