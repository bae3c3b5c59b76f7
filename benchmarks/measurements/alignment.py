"""How well two series of a CHAOS patient are aligned, and whether another patient is refused.

    python -m benchmarks.measurements.alignment DATA [MODEL]

The alignment sees the images and the network's masks, never the references. Another patient's image is first
moved so that the two livers lie in the same place. The exit code is 1 if a target is missed.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

import liverflow
from liverflow.alignment import Aligner, Warp, align
from liverflow.imaging.grid import bounding_box, crop, shrunk, transformed
from liverflow.measurements.maps import moved
from liverflow.pipeline.maps import with_maps
from liverflow.readers import image_stem, read_image
from testbed.folds import HELD_BACK
from testbed.scripts import data_parser, print_head

ORGANS = ("Liver", "Right kidney", "Left kidney", "Spleen")
LESIONS_A_PATIENT, LESION_RADIUS_MM = 8, 8


class Patient:
    def __init__(self, data, name, segmenter):
        self.t1, self.t2, self.opposed = (
            segmenter.outline(liverflow.read(data / f"chaos-{sequence}/images/{name}"))
            for sequence in ("t1", "t2", "t1-opposed")
        )
        self.t1_labels, self.t2_labels = (
            read_image(data / f"chaos-{each}/labels/{name}") for each in ("t1", "t2")
        )
        self.centre_mm = middle_mm(self.t2.scan, self.t2.mask)

    def dice(self, warp):
        carried = warp.carry(crop(self.t1_labels, bounding_box(self.t1_labels.array > 0)), self.t2.scan)
        pairs = [(carried == label, self.t2_labels.array == label) for label in range(1, len(ORGANS) + 1)]
        return [2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) for ours, theirs in pairs]


def middle_mm(grid, mask):
    return np.array(grid.position_mm(np.argwhere(mask).mean(axis=0)))


def breath(centre_mm, random):
    """For each place in the second image, where it came from. It is of another form than the fitted warp."""
    turn = Rotation.from_rotvec(random.normal(0, 3, 3), degrees=True).as_matrix()
    shift_mm = random.normal(0, [3, 8, 15])[:, None]
    waves, phases = random.normal(0, 1 / 70, (3, 3)), random.uniform(0, 2 * np.pi, (3, 1))

    def source_mm(points_mm):
        offsets_mm = points_mm - centre_mm[:, None]
        return centre_mm[:, None] + turn @ offsets_mm + shift_mm + 6 * np.sin(waves @ offsets_mm + phases)

    return source_mm


def lesion_errors_mm(patient, segmenter, random):
    """Balls in the in-phase image's liver, carried to the opposed-phase image after a known breath.

    They are painted into the masks alone, so that they cannot help the alignment.
    """
    scan = patient.t1.scan
    grid_mm = transformed(scan.affine, np.indices(scan.shape).reshape(3, -1))
    sources_mm = breath(middle_mm(scan, patient.t1.mask), random)(grid_mm)
    indices = transformed(np.linalg.inv(scan.affine), sources_mm)
    voxels = ndimage.map_coordinates(patient.opposed.scan.array, indices, order=1).reshape(scan.shape)
    later = segmenter.outline(scan.with_array(voxels))
    warp = align(scan, patient.t1.mask, later.scan, later.mask).warp
    for voxel in random.choice(np.argwhere(shrunk(patient.t1.mask, scan.spacing_mm, 8)), LESIONS_A_PATIENT):
        here, there = (
            np.square(each - transformed(scan.affine, voxel[:, None])).sum(axis=0).reshape(scan.shape)
            < LESION_RADIUS_MM**2
            for each in (grid_mm, sources_mm)
        )
        carried = warp.carry(crop(scan.with_array(here), bounding_box(here)), scan)
        if there.any():  # or else it has left the field
            truth_mm = middle_mm(scan, there)
            found_mm = middle_mm(scan, carried) if carried.any() else np.inf
            yield np.linalg.norm(found_mm - truth_mm), np.linalg.norm(middle_mm(scan, here) - truth_mm)


def fits(patients):
    """For each pair: whether it is one patient's, and if the T1 image passes as a series and as a map."""
    aligners = {patient: Aligner(patient.t2.scan, patient.t2.mask) for patient in patients}
    for first, second in product(patients, patients):
        image = moved(second.t1.scan, first.centre_mm - second.centre_mm)
        as_map = with_maps(first.t2, {"other": image}, None).maps["other"].figures["liver"].median is not None
        yield first is second, aligners[first].align(image, second.t1.mask).fits, as_map


def main():
    parser = data_parser(__doc__)
    parser.add_argument(
        "model", type=Path, metavar="MODEL", nargs="?", help="a validation model, for its held-back patients"
    )
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    names = sorted(path.name for path in (arguments.data / "chaos-t2/images").iterdir())
    names = [name for name in names if not arguments.model or image_stem(name) in HELD_BACK]
    segmenter = liverflow.Segmenter(model=arguments.model)
    patients = [Patient(arguments.data, name, segmenter) for name in names]

    found = [align(each.t1.scan, each.t1.mask, each.t2.scan, each.t2.mask) for each in patients]
    ways = {
        "By position": [Warp.shift()] * len(found),
        "By the shift alone": [Warp.shift(each.shift_mm) for each in found],
        "Aligned": [each.warp for each in found],
    }
    dice = {way: np.mean(list(map(Patient.dice, patients, warps)), axis=0) for way, warps in ways.items()}
    print_head("Mean Dice, T1 to T2", *ORGANS)
    for way, means in dice.items():
        print(f"| {way} |", " | ".join(f"{mean:.3f}" for mean in means), "|")

    errors_mm, before_mm = np.transpose(
        [pair for each in patients for pair in lesion_errors_mm(each, segmenter, random)]
    )
    print(
        f"\n{errors_mm.size} lesions, {np.median(before_mm):.1f} mm from their place, "
        f"land {np.median(errors_mm):.1f} mm from it in the median, "
        f"and 95 % within {np.percentile(errors_mm, 95):.1f} mm"
    )
    pairs = np.array(list(fits(patients)))
    own, others = pairs[pairs[:, 0], 1:], pairs[~pairs[:, 0], 1:]
    print_head("Pairs that fit", "As a series", "As a map")
    for title, some in (("One patient", own), ("Two patients", others)):
        print(f"| {title} |", " | ".join(f"{count} of {len(some)}" for count in some.sum(axis=0)), "|")
    is_close = (
        dice["Aligned"][0] >= 0.92
        and all(dice["Aligned"] >= dice["By position"])
        and np.median(errors_mm) <= 5
    )
    return not (is_close and others.mean(axis=0).max() < 0.05 and own.sum(axis=0).min() >= len(own) - 1)


if __name__ == "__main__":
    sys.exit(main())
