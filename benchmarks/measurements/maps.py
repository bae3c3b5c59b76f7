"""How well maps and the signal fat fraction are measured on the CHAOS patients, and what a map costs.

    python -m benchmarks.measurements.maps DATA

The masks are the references, so no model takes part. The exit code is 1 if a target is missed.
"""

import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np

import liverflow
from liverflow.alignment import Warp
from liverflow.imaging.grid import resample, shrunk
from liverflow.imaging.volume import Volume
from liverflow.measurements.maps import moved
from liverflow.pipeline.maps import with_maps
from liverflow.readers import read_image
from testbed.scripts import data_parser, timed

SHIFTS_A_PATIENT = 3


def load(data, sequence, patient):
    scan = liverflow.read(data / f"chaos-{sequence}/images/{patient}")
    labels = read_image(data / f"chaos-{sequence.removesuffix('-opposed')}/labels/{patient}")
    return scan, scan.with_array(labels.array == 1)


def made_map(scan, liver, shift_mm, random):
    """3 x 3 x 10 mm, oblique, 40 % NaN. The liver is even or rises along every axis, amid the scan."""
    shape, affine = (130, 110, 30), np.eye(4)
    affine[:3, :3] = nibabel.eulerangles.euler2mat(0.15, -0.1, 0.2) * [3, 3, 10]
    centre_mm = nibabel.affines.apply_affine(scan.affine, np.argwhere(liver.array).mean(axis=0))
    affine[:3, 3] = centre_mm - affine[:3, :3] @ shape / 2
    inside = resample(liver.with_array(liver.array.astype("f4")), shape, affine).array > 0.5
    places_mm = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1)) - centre_mm
    others = 30 + 60 * resample(scan, shape, affine).array / np.percentile(scan.array, 99)
    others[random.random(shape) < 0.4] = np.nan
    return [
        moved(Volume(np.where(inside, values, others) + 0 * others, affine), shift)
        for values, shift in [
            (12.5, 0),
            *((20 + places_mm @ [0.02, 0.02, 0.04], each) for each in (0, *shift_mm)),
        ]
    ]


def liver_median(result, image):
    measured = with_maps(result, {"map": image}, None).maps["map"]
    return measured.figures["liver"].median, measured


def share_in_liver(mask, warp, liver):
    """How much of what is measured lies in the other scan's own reference."""
    box, inside = warp.carry_cropped(mask.with_array(shrunk(mask.array, mask.spacing_mm, 5.0)), liver)
    return liver.array[box][inside].mean()


def main():
    parser = data_parser(__doc__)
    data, random = parser.parse_args().data, np.random.default_rng(0)
    exact, made_errors, misses_mm, fat_errors, real, costs = [], [], [], [], [], []
    segmenter = liverflow.Segmenter(threads=1)
    for patient in sorted(path.name for path in (data / "chaos-t2/images").iterdir()):
        t2, t2_liver = load(data, "t2", patient)
        (in_phase, t1_liver), (opposed, _) = (load(data, name, patient) for name in ("t1", "t1-opposed"))
        result = liverflow.measure(t2, t2_liver, reviewed_by="CHAOS")

        directions = random.normal(size=(SHIFTS_A_PATIENT, 3))
        shifts_mm = directions / np.linalg.norm(directions, axis=1, keepdims=True) * [[7], [14], [20]]
        flat, still, *shifted = (
            liver_median(result, each) for each in made_map(t2, t2_liver, shifts_mm, random)
        )
        exact.append(flat[0] == 12.5)
        for (median, measured), shift_mm in zip(shifted, shifts_mm, strict=True):
            made_errors.append(100 * abs(median / still[0] - 1) if median else np.nan)
            misses_mm.append(np.linalg.norm(measured.offset_mm - shift_mm) if median else np.nan)

        signal = in_phase.array.astype("f4")
        fat = in_phase.with_array(50 * (signal - opposed.array) / np.where(signal > 0, signal, np.nan))
        direct = np.nanmedian(fat.array[t1_liver.array])
        pair = {"in_phase": in_phase, "opposed_phase": opposed}
        own = liverflow.measure(in_phase, t1_liver, fat_fraction=pair, reviewed_by="CHAOS")
        fat_errors.append(abs(own.measurements.fat_fraction.median_percent - direct))

        median, measured = liver_median(result, fat)
        if median is not None:
            shares = [share_in_liver(t2_liver, each, t1_liver) for each in (Warp.shift(), measured.warp)]
            real.append(
                [np.linalg.norm(measured.offset_mm), *shares, abs(median - liver_median(own, fat)[0])]
            )

        with tempfile.TemporaryDirectory() as folder:
            nibabel.save(nibabel.Nifti1Image(fat.array, fat.affine), path := Path(folder, "map.nii.gz"))
            scan, maps = t2.source.path, {"a": path, "b": path}
            costs.append([timed(segmenter.segment, scan, maps=each)[1] for each in ({}, maps)])

    sizes_mm, before, after, errors = np.transpose(real)
    without_s, with_s = np.median(costs, axis=0)
    print(f"Made maps, not shifted: the median is exact in {sum(exact)} of {len(exact)}")
    print(
        f"Made maps, shifted by 7 to 20 mm: {np.isnan(made_errors).sum()} of {len(made_errors)} withheld; "
        f"median within {np.nanmax(made_errors):.2f} %; offset within {np.nanmax(misses_mm):.1f} mm"
    )
    print(
        f"Real breath-holds: {len(real)} of {len(exact)} aligned, by up to {sizes_mm.max():.0f} mm; "
        f"in the liver {100 * after.mean():.1f} % (least {100 * after.min():.0f} %), "
        f"by position {100 * before.mean():.1f} % "
        f"(least {100 * before.min():.0f} %); median within {errors.max():.2f} points"
    )
    print(f"Signal fat fraction: within {max(fat_errors):.2f} points of the median in the whole reference")
    print(
        f"CPU seconds a scan: {without_s:.3f}, and {with_s:.3f} with two maps: {with_s / without_s:.2f} times"
    )
    return not (all(exact) and np.nanmax(made_errors) <= 1 and max(fat_errors) <= 1)


if __name__ == "__main__":
    sys.exit(main())
