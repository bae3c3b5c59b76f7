"""Fit the weights in `liverflow.checks.coverage` on cut CT livers and spleens, and score them on MR livers.

python -m recipes.coverage DATA
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from liverflow.checks.coverage import find_cuts, judge_coverage
from liverflow.imaging.grid import bounding_box, crop, to_ras
from liverflow.imaging.volume import Volume
from liverflow.readers import read_image


def cut_organs(folder: Path, label: int) -> Iterator[tuple[float, Volume, np.ndarray]]:
    """Missing share, scan and mask, for each cut that takes off up to 15 %."""
    for path in sorted((folder / "labels").iterdir()):
        labels = to_ras(read_image(path))
        organ = labels.with_array(np.pad(labels.array == label, 4))
        organ = crop(organ, bounding_box(organ.array, 4))
        scan = organ.with_array(
            1 + 6 * organ.array + np.random.default_rng(0).random(organ.shape, np.float32)
        )
        for axis in range(3):
            for count in range(5, organ.shape[axis] // 2, round(4 / organ.spacing_mm[axis]) or 1):
                for kept in (slice(count, None), slice(0, -count)):
                    box = tuple(kept if other == axis else slice(0, None) for other in range(3))
                    missing = 1 - np.count_nonzero(organ.array[box]) / np.count_nonzero(organ.array)
                    if missing < 0.15:
                        yield missing, crop(scan, box), organ.array[box]


def fit(organs: Iterable[tuple[float, Volume, np.ndarray]], *, by_side: bool) -> dict[str, list[float]]:
    rows = defaultdict(list)
    for missing, scan, mask in organs:
        if missing <= 0.005:
            continue
        for cut in find_cuts(scan, mask):
            beyond = missing / (1 - missing) + cut.half_slice_mm3 / cut.imaged_mm3
            rows[cut.face.side if by_side else "any"].append([*cut.features, np.log(beyond)])
    tables = {side: np.array(values) for side, values in rows.items()}
    return {side: np.linalg.lstsq(t[:, :-1], t[:, -1])[0].round(2).tolist() for side, t in tables.items()}


def main(data: Path) -> None:
    print("Liver:", fit(cut_organs(data / "btcv-ct", 6), by_side=True))
    print("Other organs:", fit(cut_organs(data / "btcv-ct", 1), by_side=False))
    missing, partial = np.array(
        [
            (share, judge_coverage(s, m).status == "partial")
            for share, s, m in cut_organs(data / "chaos-t2", 1)
        ]
    ).T
    for low, high in ((0, 1), (1, 2), (2, 3), (3, 4), (4, 6), (6, 15)):
        within = partial[(missing >= low / 100) & (missing < high / 100)]
        print(f"{low} to {high} % cut off: {within.mean():.0%} of {within.size} called partial")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
