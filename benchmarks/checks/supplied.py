"""What `measure` says of the CHAOS references, of corrections to them, and of wrong masks made from them."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np
from scipy import ndimage

import liverflow
from liverflow.pipeline import Options
from liverflow.pipeline.supplied import run_supplied
from liverflow.readers import read_image
from testbed.scripts import data_parser, print_head

SETS = ("chaos-t2", "chaos-t1", "chaos-t1-opposed")
STATUSES = ("ok", "partial", "doubtful")


class Remembering(liverflow.Segmenter):
    """Runs the network once for each scan."""

    def __init__(self, **options):
        super().__init__(**options)
        outline = cache(super().outline)
        self.outline = lambda scan, structures=(), pixel_mm=None: outline(scan)


def positions_mm(scan):
    return [
        sum(step * index for step, index in zip(row, np.indices(scan.shape, sparse=True), strict=True))
        for row in scan.affine[:3, :3]
    ]


def ball(scan, centre, radius_mm):
    offsets = zip(positions_mm(scan), scan.affine[:3, :3] @ centre, strict=True)
    return sum((along - at) ** 2 for along, at in offsets) < radius_mm**2


def beyond(scan, liver, axis, share):
    """The part of the liver that lies furthest towards right, anterior or superior."""
    along = positions_mm(scan)[axis]
    return liver & (along > np.quantile(along[liver], 1 - share))


def with_tumour(scan, liver, radius_mm):
    return liver | ball(scan, ndimage.center_of_mass(beyond(scan, liver, 0, 0.005)), radius_mm)


# Each from the scan and its labels: 1 the liver, 2 and 3 the kidneys, 4 the spleen.
RIGHT = {
    "The reference": lambda scan, organs: organs == 1,
    "With a ball of 7 cm at its edge": lambda scan, organs: with_tumour(scan, organs == 1, 35),
}
WRONG = {
    "The spleen": lambda scan, organs: organs == 4,
    "The right 65 %": lambda scan, organs: beyond(scan, organs == 1, 0, 0.65),
    "The right 82 %": lambda scan, organs: beyond(scan, organs == 1, 0, 0.82),
    "With both kidneys": lambda scan, organs: np.isin(organs, (1, 2, 3)),
    "With the right kidney": lambda scan, organs: np.isin(organs, (1, 2)),
    "A ball of 29 mL": lambda scan, organs: ball(scan, ndimage.center_of_mass(organs == 1), 19),
    "A coronal slab": lambda scan, organs: (
        beyond(scan, organs == 1, 1, 0.75) & ~beyond(scan, organs == 1, 1, 0.25)
    ),
}
SPACINGS = {
    "doubled": (2, 2, 2),
    "halved": (0.5, 0.5, 0.5),
    "doubled between slices": (1, 1, 2),
    "halved between slices": (1, 1, 0.5),
}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--every", type=int, default=4, help="make the other masks for every Nth scan")
    arguments = parser.parse_args()
    counts = defaultdict(Counter)
    paths = [path for name in SETS for path in sorted((arguments.data / name / "images").iterdir())]
    for index, path in enumerate(paths):
        scan, organs = liverflow.read(path), read_image(path.parent.with_name("labels") / path.name).array
        segmenter, cases = Remembering(), {"The reference": (scan, organs == 1)}
        if (index + index // 16) % arguments.every == 0:  # other patients in each sequence
            cases = {name: (scan, make(scan, organs)) for name, make in (RIGHT | WRONG).items()}
            for name, scale in SPACINGS.items():
                scaled = liverflow.Volume(scan.array, scan.affine @ np.diag([*scale, 1]))
                cases[f"Spacing {name}"] = scaled, organs == 1
        for name, case in cases.items():
            result = run_supplied(*case, Options(), segmenter=segmenter)
            counts[name][result.status] += 1
            if (result.status == "ok") != (name in RIGHT):
                codes = [finding.code for finding in result.findings]
                print(f"{path.relative_to(arguments.data)}: {name}: {result.status} {codes}")
    print_head("Mask", *(f"`{status}`" for status in STATUSES))
    for name, count in counts.items():
        print(f"| {name} |", *(f"{count[status]} |" for status in STATUSES))


if __name__ == "__main__":
    main()
