"""The scans that are timed. All but the batch's are made from `siemens-vibe`, the typical scan."""

from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np

import liverflow
from liverflow.imaging.grid import bounding_box, resample, shrunk
from liverflow.readers import read_image
from testbed.dicom_builder import write_series

SIZES = ("small", "typical", "large")
# Shape and voxel size in mm. The large grid has ten times the voxels of the small one, over the same field.
_GRIDS = {"small": ((192, 192, 100), (2.0, 2.0, 2.0)), "large": ((414, 414, 215), (0.928, 0.928, 0.93))}
STUDY_SERIES = 8
_LESION_MM, _LESIONS_APART_MM = 6, 12


@dataclass(frozen=True)
class ScanFiles:
    """One scan. Its folder is also a training set, with a model-labelled mask."""

    folder: Path
    dicom: Path
    shape: tuple[int, ...]

    @property
    def nifti(self):
        return self.folder / "images/scan.nii.gz"

    @property
    def mask(self):
        return self.folder / "labels/scan.nii.gz"


def save_image(array, affine, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(array, affine), path)
    return path


def scan_files(data, size, folder):
    dicom = data / "dicom/siemens-vibe"
    scan = liverflow.read(dicom)
    if size in _GRIDS:
        shape, spacing_mm = _GRIDS[size]
        levels = bounding_box(liverflow.segment(scan).mask)[2]
        centre_mm = scan.position_mm([scan.shape[0] / 2, scan.shape[1] / 2, (levels.start + levels.stop) / 2])
        affine = scan.affine * [*spacing_mm / scan.spacing_mm, 1]
        affine[:3, 3] = centre_mm - affine[:3, :3] @ shape / 2
        scan = resample(scan, shape, affine)
        dicom = write_series(folder / "dicom", scan.array.astype(np.uint16), scan.affine)
    files = ScanFiles(folder, dicom, scan.shape)
    save_image(scan.array.astype(np.int16), scan.affine, files.nifti)
    save_image(liverflow.segment(files.nifti).mask.astype(np.uint8), scan.affine, files.mask)
    return files


def failing_scans(data, files):
    """By status, on the same grid: the scan with a mirrored header, which costs a search, and a brain."""
    scan, brain = liverflow.read(files.nifti), liverflow.read(data / "other/mr-brain.nii.gz")
    affine = scan.affine.copy()
    affine[:3, 3] = brain.position_mm(np.divide(brain.shape, 2)) - affine[:3, :3] @ scan.shape / 2
    brain_voxels = resample(brain, scan.shape, affine).array.astype(np.int16)
    mirrored = np.diag([-1, 1, 1, 1]) @ scan.affine
    return {
        "doubtful": save_image(scan.array, mirrored, files.folder / "doubtful.nii.gz"),
        "no_liver": save_image(brain_voxels, affine, files.folder / "no_liver.nii.gz"),
    }


def study(files):
    """Copies of the scan as the series of one DICOM study, each as if in another breath-hold."""
    scan = liverflow.read(files.nifti)
    for number in range(1, STUDY_SERIES + 1):
        affine = scan.affine.copy()
        affine[2, 3] += 2 * (number - 1)
        folder = files.folder / f"study/{number}"
        write_series(folder, scan.array.astype(np.uint16), affine, SeriesNumber=number)
    return files.folder / "study"


def scan_and_fat_map(data, folder):
    """A CHAOS T2 scan, and the signal fat fraction of that patient's T1 pair, from another breath-hold."""
    in_phase, opposed = (
        liverflow.read(data / f"chaos-{name}/images/02.nii.gz") for name in ("t1", "t1-opposed")
    )
    signal = in_phase.array.astype(np.float32)
    fat_percent = 50 * (signal - opposed.array) / np.where(signal > 0, signal, np.nan)
    return data / "chaos-t2/images/02.nii.gz", save_image(fat_percent, in_phase.affine, folder / "fat.nii.gz")


def mask_with_lesions(files, count):
    """The liver as label 1, with cubes of label 2 spread through it."""
    liver = read_image(files.mask)
    labels = liver.array.copy(order="F")
    apart, size = (np.rint(mm / liver.spacing_mm).astype(int) for mm in (_LESIONS_APART_MM, _LESION_MM))
    deep = shrunk(labels > 0, liver.spacing_mm, _LESION_MM)
    corners = np.argwhere(deep[:: apart[0], :: apart[1], :: apart[2]]) * apart
    for corner in np.random.default_rng(0).choice(corners, count, replace=False):
        labels[*map(slice, corner, corner + size)] = 2
    return save_image(labels, liver.affine, files.folder / f"lesions-{count}.nii.gz")


def cohort(data, folder, count):
    """Links to the CHAOS T2 scans, in turn."""
    scans = sorted((data / "chaos-t2/images").resolve().iterdir())
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"{number:06}.nii.gz").symlink_to(scans[number % len(scans)])
    return folder
