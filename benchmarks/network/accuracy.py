"""A shipped network on real scans that it did not train on.

    python -m benchmarks.network.accuracy DATA [--model open]

The open network never saw CHAOS, and is scored on all of it.
`benchmarks.network.out_of_fold` scores the other.
"""

import numpy as np

import liverflow
from liverflow.evaluation import dice
from liverflow.readers import image_stem, read_image
from testbed.folds import SEQUENCES, is_wrong
from testbed.scripts import data_parser, print_head


def labelled(folder, name):
    return liverflow.read(folder / "images" / name), read_image(folder / "labels" / name).array


def print_chaos(data, segmenter):
    print_head(
        "Sequence",
        "Dice: mean, worst",
        "Volume error, %",
        "Spleen Dice",
        "`ok`",
        "Wrong, `ok`",
        "Inside the interval",
    )
    for sequence in SEQUENCES:
        rows, folder = [], data / f"chaos-{sequence}"
        for path in sorted((folder / "images").iterdir()):
            scan, labels = labelled(folder, path.name)
            result = segmenter.segment(scan, structures=["spleen"])
            reference_ml = np.count_nonzero(labels == 1) * scan.voxel_ml
            overlap, error = dice(result.mask, labels == 1), result.imaged_volume_ml / reference_ml - 1
            low_ml, high_ml = result.volume_interval_ml or (0, 0)
            is_ok, holds = result.status == "ok", low_ml <= reference_ml <= high_ml
            spleen = dice(result.regions["spleen"].mask, labels == 4)
            rows.append((overlap, abs(error), spleen, is_ok, is_ok and is_wrong(overlap, error), holds))
        dices, errors, spleens, *counts = np.transpose(rows)
        print(
            f"| {sequence} | {dices.mean():.4f}, {dices.min():.3f} | {100 * errors.mean():.1f} |",
            f"{spleens.mean():.3f} |",
            *(f"{count.sum():.0f} |" for count in counts),
        )


def print_ct(data, segmenter):
    print_head("CT", "Dice", "Volume error, %", "Tumour, mL", "Inside the mask, %", "Status")
    for path in sorted((data / "lits-ct/images").iterdir()):
        scan, labels = labelled(data / "lits-ct", path.name)
        result, tumour = segmenter.segment(scan), labels == 2
        error = result.mask.sum() / np.count_nonzero(labels) - 1
        print(
            f"| {image_stem(path)} | {dice(result.mask, labels > 0):.3f} | {100 * error:+.1f} "
            f"| {tumour.sum() * scan.voxel_ml:.0f} | {100 * result.mask[tumour].mean():.0f} "
            f"| {result.status}",
            *(finding.code for finding in result.findings),
            "|",
        )


def print_others(data, segmenter):
    slab = segmenter.segment(data / "other/mr-slab.nii.gz")
    label = read_image(data / "other/mr-slab-totalsegmentator.nii.gz").array == 5
    print(f"\nmr-slab: {slab.status}, Dice {dice(slab.mask, label):.3f}")
    others = ("ct-abdomen", "mr-brain", "mr-vertebra", "mr-coronal-kidneys")
    for name in ("dicom/siemens-vibe", *(f"other/{each}.nii.gz" for each in others)):
        result = segmenter.segment(data / name)
        print(f"{name}: {result.status}, {result.volume_ml} mL, {result.volume_interval_ml}")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--model", choices=["open"])
    arguments = parser.parse_args()
    segmenter = liverflow.Segmenter(model=arguments.model)
    if arguments.model:
        print_chaos(arguments.data, segmenter)
    print_ct(arguments.data, segmenter)
    print_others(arguments.data, segmenter)


if __name__ == "__main__":
    main()
