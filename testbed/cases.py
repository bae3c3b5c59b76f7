"""Labelled scans as they are, and with disease, cuts or degradations painted onto them."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import liverflow
from liverflow.readers import read_image
from testbed.folds import HELD_BACK
from testbed.painter.abdomen import SIGNALS, Abdomen
from testbed.painter.cuts import CUTS
from testbed.painter.degradations import MILD, SEVERE, degrade
from testbed.painter.diseases import DISEASES, RESECTIONS

# Each group's kinds, and how many of them one scan gets. The scans take the kinds in turn.
GROUPS = {
    "mild": (MILD, 2),
    "disease": (DISEASES, 4),
    "resection": (RESECTIONS, 2),
    "cut": (CUTS, 1),
    "severe": (SEVERE, 2),
}


@dataclass(frozen=True, eq=False)
class Case:
    patient: str
    sequence: str
    kind: str
    scan: liverflow.Volume
    reference: np.ndarray  # on the scan's grid
    whole_ml: float  # with the part that a crop left off the grid

    def scores(self, mask):
        """Dice and the signed volume error, against the whole liver."""
        found_ml, shared_ml = (
            np.count_nonzero(each) * self.scan.voxel_ml for each in (mask, mask & self.reference)
        )
        return 2 * shared_ml / (found_ml + self.whole_ml), found_ml / self.whole_ml - 1


def abdomens(data, patients=HELD_BACK):
    for patient in patients:
        for sequence in SIGNALS:
            image, labels = (
                Path(data, f"chaos-{sequence}", p, f"{patient}.nii.gz") for p in ("images", "labels")
            )
            yield patient, Abdomen(liverflow.read(image), read_image(labels).array, sequence)


def altered(patient, abdomen, kind, seed):
    """`kind` is a disease, a resection, a cut, or a degradation with its amount. `seed` is any text."""
    name = f"{kind[0].__name__} {kind[1]}" if isinstance(kind, tuple) else kind.__name__
    seed = f"{seed} {patient} {abdomen.sequence} {name}"
    random = np.random.default_rng(zlib.crc32(seed.encode()))
    if isinstance(kind, tuple):
        scan, reference = degrade(abdomen.scan, abdomen.liver, *kind, seed=seed)
        whole = reference
    elif kind in CUTS:
        scan, box = kind(abdomen, random)
        reference, whole = abdomen.liver[box], abdomen.liver
    else:
        array, whole = kind(abdomen, random)
        scan, reference = abdomen.scan.with_array(array), whole
    scan = scan.with_array(np.rint(scan.array).astype(np.int16))  # as scanners store it
    whole_ml = np.count_nonzero(whole) * scan.voxel_ml
    return Case(patient, abdomen.sequence, name, scan, reference, whole_ml)


def grouped_cases(patient, abdomen, turn, groups=GROUPS):
    """(group, case) for the scan as it is, and for its share of each group. `turn` is the scan's number."""
    whole_ml = np.count_nonzero(abdomen.liver) * abdomen.scan.voxel_ml
    yield "clean", Case(patient, abdomen.sequence, "as scanned", abdomen.scan, abdomen.liver, whole_ml)
    for group, (kinds, count) in groups.items():
        # One more step for each patient, or else a kind would always meet the same sequence.
        first = turn * count + turn // len(SIGNALS)
        for n in range(first, first + count):
            yield group, altered(patient, abdomen, kinds[n % len(kinds)], f"turn {turn}")
