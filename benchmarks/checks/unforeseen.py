"""Whether `ok` holds on alterations that were painted without sight of the training or the other benchmarks.

    python -m benchmarks.checks.unforeseen DATA FOLDER

FOLDER holds the folds' models, as `recipes.network` writes them. Each patient is judged by limits that were
set on the other folds. Change nothing because of these runs: they measure only while nothing follows them.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.network.out_of_fold import TABLE, print_outcomes
from liverflow.modelfile import ModelFile
from recipes.calibration import calibrate
from testbed.blind_painter import KINDS, RESECTIONS, Patient
from testbed.cases import Case, abdomens
from testbed.folds import FOLDS, is_wrong, segmenter_of
from testbed.runs import read_runs
from testbed.scripts import data_parser

_KINDS_FOR_A_SCAN = 5
_NEAR_MM = 15


def painted(data, fold):
    """The scans take the kinds in turn."""
    names = list(KINDS)
    for turn, (patient, abdomen) in enumerate(abdomens(data, fold), start=12 * FOLDS.index(fold)):
        canvas = Patient(abdomen.array, abdomen.labels, abdomen.spacing_mm, abdomen.sequence)
        for number in range(turn * _KINDS_FOR_A_SCAN, (turn + 1) * _KINDS_FOR_A_SCAN):
            name = names[number % len(names)]
            array, liver = KINDS[name](canvas, np.random.default_rng(number))
            scan = abdomen.scan.with_array(np.rint(array).astype(np.int16))
            yield Case(patient, abdomen.sequence, name, scan, liver, liver.sum() * scan.voxel_ml)


def points_at_largest_error(case, result):
    """Whether the place of any finding is near the largest solid piece in which the masks differ."""
    pieces, _ = ndimage.label(ndimage.binary_opening(result.mask ^ case.reference, np.ones((4, 4, 1))))
    largest = np.argwhere(pieces == np.bincount(pieces[pieces > 0], minlength=1).argmax())
    largest_mm = largest @ case.scan.affine[:3, :3].T + case.scan.affine[:3, 3]
    places_mm = [finding.position_mm for finding in result.findings if finding.position_mm]
    return any(np.linalg.norm(largest_mm - place_mm, axis=1).min() < _NEAR_MM for place_mm in places_mm)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    runs, outcomes, pointed = read_runs(TABLE), [], []
    for number, fold in enumerate(FOLDS):
        settings = calibrate([run for run in runs if run.patient not in fold])
        model = ModelFile.load(arguments.folder / f"fold-{number}.npz")
        segmenter = segmenter_of(model.with_settings(**settings))
        for case in painted(arguments.data, fold):
            result = segmenter.segment(case.scan)
            overlap, error = case.scores(result.mask)
            outcomes.append((case.kind, is_wrong(overlap, error), result.status))
            if is_wrong(overlap, error) and result.status == "ok":
                print(
                    f"wrong but ok: {case.sequence} {case.patient}, {case.kind}, {overlap:.3f}, {error:+.1%}"
                )
            elif is_wrong(overlap, error) and result.status == "doubtful":
                pointed.append(points_at_largest_error(case, result))
        print_outcomes("Fold", [(str(number), *rest) for _, *rest in outcomes[-12 * _KINDS_FOR_A_SCAN :]])
    print_outcomes("Kind", outcomes)
    print_outcomes(
        "Group", [("resection" if kind in RESECTIONS else "other", *rest) for kind, *rest in outcomes]
    )
    print(
        f"\nOf {len(pointed)} wrong, doubtful masks, a finding points to the largest error in {sum(pointed)}"
    )


if __name__ == "__main__":
    main()
