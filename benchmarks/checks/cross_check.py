"""With disease painted on one of a patient's three sequences, how many wrong masks the other two catch.

    python -m benchmarks.checks.cross_check DATA [MODEL]

MODEL is a validation model, and the patients are those that it did not train on. Painting one sequence alone
can change its liver's true volume, which no real exam does. So a right mask that is doubted counts as a false
alarm only where that volume has changed by under 2 %.
"""

import numpy as np

from liverflow.checks.agreement import disagreements
from testbed.cases import abdomens, altered
from testbed.folds import argument_parser, is_wrong, segmenters
from testbed.painter.diseases import DISEASES, RESECTIONS
from testbed.scripts import print_head

SAME_VOLUME = 0.02


def main():
    arguments = argument_parser(__doc__).parse_args()
    by_patient, healthy_ml, true_ml = segmenters(arguments.model), {}, {}
    for patient, abdomen in abdomens(arguments.data):
        if volume_ml := by_patient[patient].segment(abdomen.scan).volume_ml:
            healthy_ml.setdefault(patient, {})[abdomen.sequence] = volume_ml
        true_ml[patient, abdomen.sequence] = np.count_nonzero(abdomen.liver) * abdomen.scan.voxel_ml

    runs = []
    kinds = (*DISEASES, *RESECTIONS)
    for case in (altered(*scan, kind, "benchmark") for scan in abdomens(arguments.data) for kind in kinds):
        result = by_patient[case.patient].segment(case.scan)
        volumes_ml = {name: ml for name, ml in healthy_ml[case.patient].items() if name != case.sequence}
        is_ok = result.status == "ok"
        is_caught = is_ok and case.sequence in disagreements(volumes_ml | {case.sequence: result.volume_ml})
        is_same = abs(case.whole_ml / true_ml[case.patient, case.sequence] - 1) < SAME_VOLUME
        dice, volume_error = case.scores(result.mask)
        runs.append((is_wrong(dice, volume_error), is_ok, is_caught, is_same, bool(volumes_ml)))
        if runs[-1][0] and is_ok:
            outcome = "caught" if is_caught else "missed"
            print(f"{outcome}: {case.sequence} {case.patient}, {case.kind}, volume {volume_error:+.0%}")

    wrong, ok, caught, same, has_other = np.transpose(runs)
    print_head("Masks", "Count")
    for title, chosen in {
        "All": wrong | ~wrong,
        "Wrong": wrong,
        "Wrong and not `ok` alone, so another series takes its place": wrong & ~ok & has_other,
        "Wrong, yet `ok` alone": wrong & ok,
        "Of these, caught by the other two": wrong & caught,
        "Right and `ok` alone, with the true volume unchanged": ~wrong & ok & same,
        "Of these, doubted by the other two": ~wrong & caught & same,
    }.items():
        print(f"| {title} | {chosen.sum()} |")


if __name__ == "__main__":
    main()
