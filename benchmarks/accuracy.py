"""Accuracy, robustness and honesty of a network on the patients that it did not train on.

    python -m benchmarks.accuracy DATA MODEL

MODEL is the validation model that `python -m recipes.network` leaves beside the final one.
"""

import argparse
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import liverflow
from benchmarks.degradations import MILD, SEVERE, degrade
from liverflow.checks.second_opinion import confirm
from liverflow.checks.status import judge
from liverflow.evaluation import dice, score
from liverflow.methods.network import Network
from liverflow.methods.waterflow import WaterFlow
from liverflow.modelfile import ModelFile
from liverflow.readers import read_image
from liverflow.training.pairs import read_pairs
from liverflow.training.waterflow import train_waterflow

# Patients 10 and 13 also have the two T1 scans.
HELD_BACK = ("02", "10", "13", "34")
# Each limit is this multiple of the worst value on mildly degraded scans. Uncertainty tells fair masks from
# good ones; the others catch gross faults, and leave room for scanners and diseases that we have not seen.
LIMIT_MARGINS = {
    "uncertainty": 1.1,
    "instability": 1.75,
    "roughness": 2.5,
    "unevenness": 1.4,
    "ghosting": 1.4,
    "mirror_preference": 1.15,
}


@dataclass(frozen=True)
class Run:
    patient: str
    sequence: str
    degradation: tuple | None
    dice: float
    volume_error: float
    evidence: Mapping[str, float]
    plausible: bool  # `ok` but for the limits on the network's evidence

    @property
    def failed(self):
        return self.dice < 0.85 or abs(self.volume_error) > 0.1

    def is_ok(self, limits):
        return self.plausible and all(self.evidence[name] <= limit for name, limit in limits.items())


def held_back_scans(data):
    for sequence, patients in (("t2", HELD_BACK), ("t1", ("10", "13"))):
        for patient in patients:
            image, labels = (
                data / f"chaos-{sequence}" / p / f"{patient}.nii.gz" for p in ("images", "labels")
            )
            yield patient, sequence, liverflow.read(image), read_image(labels).array == 1


def held_back_water_flow(data):
    pairs = [pair for pair in read_pairs(data / "chaos-t2", label=1) if pair.name not in HELD_BACK]
    return WaterFlow(train_waterflow(pairs, training_data="", licence=""))


def degraded_runs(data, model, flow=None):
    """The network's runs, or those of `flow` with the network as its second opinion."""
    network = Network(replace(model, settings={"limits": {}}))
    for patient, sequence, *clean in held_back_scans(data):
        for degradation in (None, *MILD, *SEVERE):
            scan, reference = degrade(*clean, *degradation, seed=sequence + patient) if degradation else clean
            found = network.predict(scan)
            mask, verdict = found.mask, judge(scan, found, {})
            if flow:
                own = flow.predict(scan)
                mask, verdict = (
                    own.mask,
                    confirm(judge(scan, own, {}), own.mask, verdict, mask) if mask.any() else verdict,
                )
            figures = dice(mask, reference), mask.sum() / reference.sum() - 1
            yield Run(patient, sequence, degradation, *figures, found.evidence, verdict.status == "ok")


def calibrate(runs):
    """The limits on the evidence, from scans that the network should manage and does."""
    good = [run for run in runs if run.degradation in (None, *MILD) and not run.failed]
    worst = {name: max(run.evidence[name] for run in good) for name in LIMIT_MARGINS}
    worst["mirror_preference"] = max(worst["mirror_preference"], 1)  # less is no preference
    return {name: round(margin * worst[name], 3) for name, margin in LIMIT_MARGINS.items()}


def print_accuracy(data, model_path):
    segmenter = liverflow.Segmenter(model=model_path)
    scans = [(f"{s.upper()} {p}", scan, reference) for p, s, scan, reference in held_back_scans(data)]
    slab, label = (data / "other" / f"mr-slab{part}.nii.gz" for part in ("", "-totalsegmentator"))
    scans.append(("mr-slab", liverflow.read(slab), read_image(label).array == 5))
    print(
        "| Scan | Dice | Volume error, % | ASSD, mm | MSSD, mm | CHAOS score | Status |\n" + "|---" * 7 + "|"
    )
    rows = {}
    for name, scan, reference in scans:
        result = segmenter.segment(scan)
        s = score(result.mask, reference, scan.spacing_mm)
        rows[name] = (s.dice, s.ravd_percent, s.assd_mm, s.mssd_mm, s.chaos_score, result.status)
    for sequence in ("T2", "T1"):
        rows[f"{sequence} mean"] = (
            *np.mean([r[:5] for n, r in rows.items() if n.startswith(sequence)], 0),
            "",
        )
    for name, row in rows.items():
        print("| {} | {:.3f} | {:.1f} | {:.2f} | {:.0f} | {:.0f} | {} |".format(name, *row))
    for path in ("dicom/siemens-vibe", "other/mr-brain.nii.gz", "other/mr-vertebra.nii.gz"):
        print(f"{path}: {segmenter.segment(data / path).status}")


def print_robustness(runs):
    clean = np.array([run.dice for run in runs if run.degradation is None])
    print("\n| Degradation | Mean Dice | Mean loss | Worst loss |\n|---|---|---|---|")
    for degradation in MILD:
        scores = np.array([run.dice for run in runs if run.degradation == degradation])
        name = f"{degradation[0].__name__} {degradation[1]}"
        print(f"| {name} | {scores.mean():.3f} | {np.mean(clean - scores):.3f} | {max(clean - scores):.3f} |")


def print_checks(runs, limits):
    counts = Counter()
    for run in runs:
        kind = "clean" if run.degradation is None else "mild" if run.degradation in MILD else "severe"
        counts[kind, run.failed, run.is_ok(limits[run.patient])] += 1
        if run.failed and run.is_ok(limits[run.patient]):
            what = f"{run.sequence} {run.patient}, {run.degradation and run.degradation[0].__name__}"
            print(f"failed but ok: {what}, Dice {run.dice:.3f}, volume {run.volume_error:+.1%}")
    print(
        "\n| Scans | Right, `ok` | Right, not `ok` | Failed, not `ok` | Failed, `ok` |\n" + "|---" * 5 + "|"
    )
    for kind in ("clean", "mild", "severe"):
        cells = (counts[kind, *case] for case in ((False, True), (False, False), (True, False), (True, True)))
        print(f"| {kind} |", " | ".join(map(str, cells)), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    arguments = parser.parse_args()
    print_accuracy(arguments.data, arguments.model)
    model = ModelFile.load(arguments.model)
    runs = list(degraded_runs(arguments.data, model))
    print_robustness(runs)
    print("\nLimits from all four patients:", calibrate(runs))
    # Each patient is judged by limits from the others.
    limits = {patient: calibrate([run for run in runs if run.patient != patient]) for patient in HELD_BACK}
    print_checks(runs, limits)
    print("\nThe water flow")
    print_checks(list(degraded_runs(arguments.data, model, held_back_water_flow(arguments.data))), limits)


if __name__ == "__main__":
    main()
