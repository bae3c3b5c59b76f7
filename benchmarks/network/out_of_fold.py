"""The network's accuracy, interval and checks on all 16 patients, each by a model that never saw them.

    python -m benchmarks.network.out_of_fold [TABLE]

TABLE holds the runs, as `recipes.network` writes them. A patient's limits and interval are set on the other
three folds. Painted cases find faults and prove no accuracy.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liverflow.methods.network.evidence import interval_factor
from recipes.calibration import calibrate
from testbed.folds import FOLDS, RECIPES, SEQUENCES
from testbed.runs import Run, read_runs
from testbed.scripts import print_head

TABLE = RECIPES / "folds.csv"


@dataclass(frozen=True)
class Judged:
    run: Run
    status: str
    factor: float  # the interval is the volume times and over this

    @property
    def holds(self):
        return 1 / self.factor <= 1 + self.run.volume_error <= self.factor


def judged_out_of_fold(runs):
    for fold in FOLDS:
        settings = calibrate([run for run in runs if run.patient not in fold])
        for run in runs:
            if run.patient in fold:
                factor = interval_factor(settings["interval"], run.evidence.get("uncertainty", 0))
                yield Judged(run, run.status(settings["limits"]), factor)


def print_accuracy(clean):
    print_head(
        "Scans", "Dice: mean, worst", "Volume error, %: mean, worst, bias", "ASSD, mm", "Spleen Dice", "`ok`"
    )
    parts = {sequence: [each for each in clean if each.run.sequence == sequence] for sequence in SEQUENCES}
    parts["All"] = clean
    parts |= {", ".join(fold): [each for each in clean if each.run.patient in fold] for fold in FOLDS}
    for title, part in parts.items():
        dices, errors, distances_mm, spleens = np.transpose(
            [(e.run.dice, 100 * e.run.volume_error, e.run.assd_mm, e.run.spleen_dice) for e in part]
        )
        print(
            f"| {title} | {dices.mean():.3f}, {dices.min():.3f} "
            f"| {np.abs(errors).mean():.1f}, {np.abs(errors).max():.1f}, {errors.mean():+.1f} "
            f"| {np.median(distances_mm):.2f} | {spleens.mean():.3f} "
            f"| {sum(each.status == 'ok' for each in part)} of {len(part)} |"
        )


def print_interval(judged):
    passed = [each for each in judged if each.status == "ok"]
    clean = [each for each in passed if each.run.group == "clean"]
    middle_ml = np.median([each.run.reference_ml for each in clean])
    print_head("Scans that are `ok`", "Reference inside", "Median half-width")
    for title, part in {
        "As scanned": clean,
        f"Of these, livers up to {middle_ml:.0f} mL": [e for e in clean if e.run.reference_ml <= middle_ml],
        "Of these, larger livers": [each for each in clean if each.run.reference_ml > middle_ml],
        "With painted disease or surgery": [e for e in passed if e.run.group in ("disease", "resection")],
    }.items():
        half_width = np.median([(each.factor - 1 / each.factor) / 2 for each in part])
        print(f"| {title} | {sum(each.holds for each in part)} of {len(part)} | {100 * half_width:.1f} % |")


def print_outcomes(title, outcomes):
    """`outcomes` holds a row's title, whether the mask is wrong, and its status, for each run."""
    print_head(title, "Runs", "Right, `ok`", "Right, not `ok`", "Wrong, not `ok`", "Wrong, `ok`", "`partial`")
    for name in dict.fromkeys(name for name, _, _ in outcomes):
        own = [(is_wrong, status) for each, is_wrong, status in outcomes if each == name]
        pairs = [(is_wrong, status == "ok") for is_wrong, status in own]
        counts = [pairs.count(pair) for pair in ((False, True), (False, False), (True, False), (True, True))]
        counts.append(sum(status == "partial" for _, status in own))
        print(f"| {name.replace('_', ' ')} | {len(own)} |", " | ".join(map(str, counts)), "|")


def print_robustness(runs):
    clean = {(run.patient, run.sequence): run.dice for run in runs if run.group == "clean"}
    mild = [run for run in runs if run.group == "mild"]
    print_head("Degradation", "Mean loss in Dice", "Worst loss")
    for kind in dict.fromkeys(run.kind for run in mild):
        losses = [clean[run.patient, run.sequence] - run.dice for run in mild if run.kind == kind]
        print(f"| {kind} | {np.mean(losses):.3f} | {max(losses):.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path, nargs="?", default=TABLE)
    runs = read_runs(parser.parse_args().table)
    judged = list(judged_out_of_fold(runs))
    print_accuracy([each for each in judged if each.run.group == "clean"])
    print_interval(judged)
    print_outcomes("Group", [(each.run.group, each.run.is_wrong, each.status) for each in judged])
    painted = [each for each in judged if each.run.group in ("disease", "resection")]
    print_outcomes("Kind", [(each.run.kind, each.run.is_wrong, each.status) for each in painted])
    print_robustness(runs)
    print()
    for run in (each.run for each in judged if each.run.is_wrong and each.status == "ok"):
        print(
            f"wrong but ok: {run.sequence} {run.patient}, {run.kind}, {run.dice:.3f}, {run.volume_error:+.1%}"
        )


if __name__ == "__main__":
    main()
