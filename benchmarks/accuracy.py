"""Accuracy, robustness and honesty of a network on the patients that it did not train on.

    python -m benchmarks.accuracy DATA [MODEL] [--part chaos|others|mild|severe]...

MODEL is a validation model, by default the one that the shipped network went on from.
"""

from collections import Counter

import numpy as np

import liverflow
from benchmarks.degradations import MILD, SEVERE, degrade
from benchmarks.held_back import HELD_BACK, SEQUENCES, argument_parser, holds, is_wrong, segmenters
from liverflow.evaluation import dice, score
from liverflow.readers import image_stem, read_image


def labelled(folder, name):
    return liverflow.read(folder / "images" / name), read_image(folder / "labels" / name).array


def held_back_scans(data):
    for sequence in SEQUENCES:
        for patient in HELD_BACK:
            yield patient, sequence, *labelled(data / f"chaos-{sequence}", f"{patient}.nii.gz")


def print_head(*titles):
    print("\n|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")


def print_chaos(data, by_patient):
    print_head("Scan", "Dice", "Volume error, %", "ASSD, mm", "CHAOS score", "Spleen Dice", "Status")
    rows, intervals = {sequence: [] for sequence in SEQUENCES}, []
    line = "| {} | {:.3f} | {:.1f} | {:.2f} | {:.0f} | {:.3f} | {} |"
    for patient, sequence, scan, labels in held_back_scans(data):
        result = by_patient[patient].segment(scan, structures=["spleen"])
        s, spleen = score(result.mask, labels == 1, scan.spacing_mm), result.regions["spleen"]
        rows[sequence].append(
            (s.dice, s.ravd_percent, s.assd_mm, s.chaos_score, dice(spleen.mask, labels == 4))
        )
        print(line.format(f"{sequence} {patient}", *rows[sequence][-1], f"{result.status}, {spleen.status}"))
        if result.status == "ok":
            intervals.append(holds(result, np.count_nonzero(labels == 1) * scan.voxel_ml))
    for sequence, own in rows.items():
        print(line.format(f"{sequence} mean", *np.mean(own, axis=0), ""))
    inside, widths = np.transpose(intervals)
    print(
        f"The interval holds {inside.sum():.0f} of {len(inside)}; median half-width {np.median(widths):.1%}"
    )


def print_others(data, segmenter):
    print_head("CT", "Dice", "Volume error, %", "Tumour, mL", "Inside the mask, %", "Status")
    for path in sorted((data / "lits-ct/images").iterdir()):
        scan, labels = labelled(data / "lits-ct", path.name)
        result, tumour = segmenter.segment(scan), labels == 2
        error = result.mask.sum() / np.count_nonzero(labels) - 1
        print(
            f"| {image_stem(path)} | {dice(result.mask, labels > 0):.3f} | {100 * error:+.1f} "
            f"| {tumour.sum() * scan.voxel_ml:.0f} | {100 * result.mask[tumour].mean():.0f} "
            f"| {result.status} |"
        )
    slab = segmenter.segment(data / "other/mr-slab.nii.gz")
    label = read_image(data / "other/mr-slab-totalsegmentator.nii.gz").array == 5
    print(f"mr-slab: {slab.status}, Dice {dice(slab.mask, label):.3f}")
    for name in (
        "dicom/siemens-vibe",
        *(f"other/mr-{n}.nii.gz" for n in ("brain", "vertebra", "coronal-kidneys")),
    ):
        print(f"{name}: {segmenter.segment(data / name).status}")


def print_degraded(data, by_patient, degradations):
    losses, outcomes = {each: [] for each in degradations}, Counter()
    for patient, sequence, scan, labels in held_back_scans(data):
        clean = dice(by_patient[patient].segment(scan).mask, labels == 1)
        for each in degradations:
            spoilt, reference = degrade(scan, labels == 1, *each, seed=sequence + patient)
            result = by_patient[patient].segment(spoilt)
            figures = dice(result.mask, reference), result.mask.sum() / reference.sum() - 1
            losses[each].append(clean - figures[0])
            outcomes[bool(is_wrong(*figures)), result.status == "ok"] += 1
            if is_wrong(*figures) and result.status == "ok":
                print(
                    f"wrong but ok: {sequence} {patient}, {each[0].__name__} {each[1]},", np.round(figures, 3)
                )
    print_head("Degradation", "Mean loss in Dice", "Worst loss")
    for (degradation, amount), own in losses.items():
        print(f"| {degradation.__name__} {amount} | {np.mean(own):.3f} | {max(own):.3f} |")
    print_head("Right, `ok`", "Right, not `ok`", "Wrong, not `ok`", "Wrong, `ok`")
    print("|", *(f"{outcomes[o]} |" for o in ((False, True), (False, False), (True, False), (True, True))))


def main():
    parts = {
        "chaos": lambda: print_chaos(data, by_patient),
        "others": lambda: print_others(data, liverflow.Segmenter(model=arguments.model)),
        "mild": lambda: print_degraded(data, by_patient, MILD),
        "severe": lambda: print_degraded(data, by_patient, SEVERE),
    }
    parser = argument_parser(__doc__)
    parser.add_argument("--part", action="append", choices=parts)
    arguments = parser.parse_args()
    data, by_patient = arguments.data, segmenters(arguments.model)
    for part in arguments.part or parts:
        parts[part]()


if __name__ == "__main__":
    main()
