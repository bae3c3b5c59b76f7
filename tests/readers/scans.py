"""Small scans, and the ways to store them, that the readers' tests share."""

import zipfile

import nibabel
import numpy as np
import pytest

from liverflow import InputError
from liverflow.readers import read
from testbed import dicom_builder

SHAPE = (12, 10, 6)
AXIAL = np.array([[-1.5, 0, 0, 40], [0, -2, 0, 30], [0, 0, 5, -20], [0, 0, 0, 1]])
CORONAL = np.array([[-1.5, 0, 0, 40], [0, 0, -5, 30], [0, -2, 0, -20], [0, 0, 0, 1]])
SAGITTAL = np.array([[0, 0, 5, 40], [-1.5, 0, 0, 30], [0, -2, 0, -20], [0, 0, 0, 1]])


def numbered(shape=SHAPE, start=0):
    """Every voxel has its own value, so that any mix-up shows."""
    return (start + np.arange(np.prod(shape))).reshape(shape).astype(np.int16)


def body(organs=300, wall=300):
    """An ellipse in noisy air, with a wall around its organs."""
    x, y, _ = np.meshgrid(np.linspace(-1, 1, 40), np.linspace(-1, 1, 32), range(8), indexing="ij")
    radius = np.hypot(x / 0.9, y / 0.8)
    noise = np.random.default_rng(0).normal(0, 5, radius.shape)
    return np.abs(np.select([radius < 0.8, radius < 1], [organs, wall]) + noise).astype(np.float32)


def tilted(affine=AXIAL, angles=(0.2, -0.3, 0.4)):
    return nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(*angles)) @ affine


def assert_same_in_space(volume, array, affine, atol_mm=1e-3):
    """Each voxel of `array` is in `volume` at the same place in the patient, whatever the axis order."""
    indices = np.indices(array.shape).reshape(3, -1).T
    places_mm = nibabel.affines.apply_affine(affine, indices)
    found = np.rint(nibabel.affines.apply_affine(np.linalg.inv(volume.affine), places_mm)).astype(int)
    assert volume.array.size == array.size
    assert found.min() == 0
    np.testing.assert_allclose(nibabel.affines.apply_affine(volume.affine, found), places_mm, atol=atol_mm)
    np.testing.assert_allclose(volume.array[tuple(found.T)], array.ravel(), rtol=1e-5, atol=1e-4)


def refusal(scan, **options):
    """The one line with which `read` refuses."""
    with pytest.raises(InputError) as caught:
        read(scan, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def write_nifti(path, array, affine=AXIAL):
    nibabel.save(nibabel.Nifti1Image(array, affine), path)
    return path


def as_simpleitk(array, affine=AXIAL):
    import SimpleITK

    lps = np.diag([-1, -1, 1, 1]) @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image = SimpleITK.GetImageFromArray(np.ascontiguousarray(array.T))
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    return image


def write_itk(path, array, affine=AXIAL, compress=False):
    import SimpleITK

    SimpleITK.WriteImage(as_simpleitk(array, affine), str(path), compress)
    return path


def zipped(folder, method=zipfile.ZIP_DEFLATED):
    path = folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", method) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return path


# Each stores (folder, array, affine) and gives what `read` takes.
STORES = {
    "nii": lambda folder, *scan: write_nifti(folder / "scan.nii", *scan),
    "nii.gz": lambda folder, *scan: write_nifti(folder / "scan.nii.gz", *scan),
    "nrrd": lambda folder, *scan: write_itk(folder / "scan.nrrd", *scan),
    "nrrd gzip": lambda folder, *scan: write_itk(folder / "scan.nrrd", *scan, compress=True),
    "nhdr": lambda folder, *scan: write_itk(folder / "scan.nhdr", *scan),
    "mha": lambda folder, *scan: write_itk(folder / "scan.mha", *scan),
    "mha zlib": lambda folder, *scan: write_itk(folder / "scan.mha", *scan, compress=True),
    "mhd": lambda folder, *scan: write_itk(folder / "scan.mhd", *scan),
    "classic": lambda folder, *scan: dicom_builder.write_series(folder / "scan", *scan),
    "enhanced": lambda folder, *scan: dicom_builder.write_enhanced(folder / "scan.dcm", *scan),
    "zip": lambda folder, *scan: zipped(dicom_builder.write_series(folder / "scan", *scan)),
    "nibabel": lambda _, *scan: nibabel.Nifti1Image(*scan),
    "SimpleITK": lambda _, *scan: as_simpleitk(*scan),
}
