"""Fit the weights in `liverflow.checks.coverage` on cut CT livers, and score the shipped ones on MR livers.

python -m recipes.coverage DATA
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from liverflow.checks.coverage import SIDES, find_cuts
from liverflow.checks.status import judge_coverage
from liverflow.grid import bounding_box, crop, to_ras
from liverflow.readers import read_image
from liverflow.volume import Volume


def cut_livers(folder: Path, label: int) -> Iterator[tuple[str, float, Volume, np.ndarray]]:
    """Side, missing share, scan and mask, for each cut that takes off up to 15 %."""
    for path in sorted((folder / "labels").iterdir()):
        labels = to_ras(read_image(path))
        liver = labels.with_array(np.pad(labels.array == label, 3))
        liver = crop(liver, bounding_box(liver.array, 3))
        scan = liver.with_array(np.random.default_rng(0).random(liver.shape, np.float32))
        for axis, sides in enumerate(SIDES):
            for count in range(4, liver.shape[axis] // 2, round(4 / liver.spacing_mm[axis]) or 1):
                for side, kept in zip(sides, (slice(count, None), slice(0, -count)), strict=True):
                    box = tuple(kept if other == axis else slice(0, None) for other in range(3))
                    missing = 1 - np.count_nonzero(liver.array[box]) / np.count_nonzero(liver.array)
                    if missing < 0.15:
                        yield side, missing, crop(scan, box), liver.array[box]


def main(data: Path) -> None:
    rows = defaultdict(list)
    for side, missing, scan, mask in cut_livers(data / "btcv-ct", 6):
        if missing > 0.005:
            (cut,) = find_cuts(scan, mask)
            rows[side].append(
                [*cut.features, np.log(missing / (1 - missing) + cut.half_slice_mm3 / cut.imaged_mm3)]
            )
    for side, values in rows.items():
        table = np.array(values)
        print(side, np.linalg.lstsq(table[:, :-1], table[:, -1])[0].round(2))

    missing, partial = np.array(
        [
            (share, judge_coverage(s, m).status == "partial")
            for _, share, s, m in cut_livers(data / "chaos-t2", 1)
        ]
    ).T
    for low, high in ((0, 1), (1, 2), (2, 3), (3, 4), (4, 6), (6, 15)):
        within = partial[(missing >= low / 100) & (missing < high / 100)]
        print(f"{low} to {high} % cut off: {within.mean():.0%} of {within.size} called partial")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
