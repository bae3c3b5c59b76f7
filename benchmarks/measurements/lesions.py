"""How well lesions are found, and outlined from one click.

    python -m benchmarks.measurements.lesions DATA              real lesions, and healthy livers
    python -m benchmarks.measurements.lesions DATA --painted    painted lesions, for several thresholds

The liver is the model's own. A lesion is found if any candidate overlaps it, and a candidate is false if it
overlaps none. A click lands at random in the inner half of a lesion's depth.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from scipy import ndimage

from liverflow.evaluation import dice
from liverflow.imaging.volume import Volume
from liverflow.measurements.diameter import longest_axial_diameter
from liverflow.methods.lesions.click import outline_at
from liverflow.methods.lesions.finder import shipped_finder, sure_pieces
from liverflow.methods.lesions.view import LiverView
from liverflow.pipeline.segmenter import Segmenter
from liverflow.readers import read, read_image
from liverflow.segmentation.lesions import pieces_of
from liverflow.segmentation.regions import LabelMap
from testbed.folds import HELD_BACK, VALIDATION_MODEL
from testbed.scripts import data_parser, print_head, timed

LEAST_DIAMETER_MM = 10
PAINTED_COLUMNS = 80


@dataclass
class Tally:
    found: list = field(default_factory=list)  # for each lesion
    false: list = field(default_factory=list)  # for each scan, as are the Dice scores
    dices: list = field(default_factory=list)

    def add(self, truth, proposed):
        self.found += [(proposed.within(each.box) & each.cropped).any() for each in large_lesions(truth)]
        self.false.append(sum(not (truth.within(p.box) & p.cropped).any() for p in pieces_of(proposed)))
        if truth.count(1):
            self.dices.append(dice(whole(truth), whole(proposed)))

    def __str__(self):
        found = f"{sum(self.found)} of {len(self.found)}"
        return f"{found} | {np.mean(self.false):.2f} | {np.mean(self.dices):.2f}, {min(self.dices):.2f}"


def whole(labels):
    return labels.on_grid(labels.cropped)


def large_lesions(truth):
    diameters = (
        (each, longest_axial_diameter(each.cropped, each.box, each.affine)) for each in pieces_of(truth)
    )
    return [each for each, diameter in diameters if diameter.length_mm >= LEAST_DIAMETER_MM]


def clicked(random, scan, liver, lesion, seen):
    depth_mm = ndimage.distance_transform_edt(np.pad(lesion.cropped, 1), scan.spacing_mm)[1:-1, 1:-1, 1:-1]
    voxel = random.choice(np.argwhere(depth_mm >= depth_mm.max() / 2)) + [side.start for side in lesion.box]
    return [whole(outline_at(scan, whole(liver), voxel, each)[0]) for each in (seen, None)]


def real(data):
    finder, segmenter, random = shipped_finder(), Segmenter(), np.random.default_rng(0)
    tally, clicks, seconds = Tally(), [], []
    for path in sorted(data.glob("lits-*/images/*")):
        scan = read(path)
        liver = segmenter.outline(scan).liver.labels
        truth = LabelMap(read_image(path.parent.with_name("labels") / path.name).array == 2, scan.affine)
        sighting = finder.look(scan, liver)
        seconds.append(timed(finder.look, scan, liver)[1])
        tally.add(truth, sighting.sure)
        for lesion in large_lesions(truth):
            clicks.append(
                [dice(whole(lesion), each) for each in clicked(random, scan, liver, lesion, sighting.seen)]
            )
    print_head("Scans", "Found", "False, a scan", "Dice: mean, worst", "CPU seconds, median")
    print(f"| {len(seconds)} of LiTS | {tally} | {np.median(seconds):.2f} |")
    print(
        "\nOne click, median Dice: {:.2f}, and {:.2f} without the network".format(*np.median(clicks, axis=0))
    )

    unseen = Segmenter(model=VALIDATION_MODEL)
    print_head("CHAOS", *HELD_BACK)
    for sequence in ("t2", "t1", "t1-opposed"):
        scans = (read(data / f"chaos-{sequence}/images/{patient}.nii.gz") for patient in HELD_BACK)
        counts = (len(pieces_of(finder.look(scan, unseen.outline(scan).liver.labels).sure)) for scan in scans)
        print(f"| Candidates in {sequence} |", " | ".join(map(str, counts)), "|")

    scan = read(data / "dicom/siemens-vibe")
    liver = segmenter.outline(scan).liver.labels
    sighting = finder.look(scan, liver)
    candidates = pieces_of(sighting.sure)
    print("\nVIBE, candidates in mL:", [round(each.count(1) * each.voxel_ml, 1) for each in candidates])
    print(f"VIBE, CPU seconds: {timed(finder.look, scan, liver)[1]:.2f}")
    volumes = [
        [each.sum() for each in clicked(random, scan, liver, candidates[0], sighting.seen)] for _ in range(9)
    ]
    for name, counts in zip(("with", "without"), np.transpose(volumes), strict=True):
        print(
            f"VIBE, nine clicks {name} the network, in mL:", np.sort(counts * scan.voxel_ml).round().tolist()
        )


def painted(data):
    from liverflow.training.lesions.samples import painted_column
    from recipes.lesions import training_subjects

    subjects, random, finder = training_subjects(data), np.random.default_rng(777), shipped_finder()
    weights = np.array([subject.weight for subject in subjects])
    tallies = {thresholds: Tally() for thresholds in product((0, 0.5, 1), (1, 2, 3, 4))}
    for index in random.choice(len(subjects), PAINTED_COLUMNS, p=weights / weights.sum()):
        column, _ = painted_column(random, subjects[index], (30, 144, 144))
        scan = Volume(column.signal.T, np.diag([*column.frame.step_mm[::-1], 1]))
        liver, truth = (LabelMap(each.T > 0.5, scan.affine) for each in (column.liver, column.mass))
        view = LiverView(scan, liver.cropped, liver.box)
        logits = finder.logits(view)
        for (edge, sure), tally in tallies.items():
            tally.add(
                truth, liver.relabelled(sure_pieces(view, view.on_scan(logits - edge), logits - sure, 0.05))
            )
    print_head("Log odds at the edge", "Sure log odds", "Found", "False, a scan", "Dice: mean, worst")
    for (edge, sure), tally in tallies.items():
        print(f"| {edge} | {sure} | {tally} |")


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("--painted", action="store_true")
    arguments = parser.parse_args()
    (painted if arguments.painted else real)(arguments.data)
