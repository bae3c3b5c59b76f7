"""Our reading against programs that we did not write."""

import subprocess

import nibabel
import numpy as np
import pytest

from liverflow import Volume
from liverflow.imaging.grid import to_ras
from liverflow.readers import list_stacks
from testbed.dicom_builder import write_enhanced, write_series
from tests.readers.scans import numbered, tilted

STACK_COUNTS = {
    "siemens-vibe": 1,
    "ge-dual-echo": 6,
    "philips-dual-echo": 2,
    "philips-enhanced-b0.dcm": 2,
    "philips-enhanced-localiser.dcm": 1,
}


def assert_agrees_with_dcm2niix(dcm2niix, scan, folder):
    """Each of our stacks is exactly one of its volumes, and it has no others."""
    folder.mkdir()
    # -p n: the standard's rescale, not Philips' private one. -s y: this file, not its neighbours.
    options = ["-p", "n", "-b", "n", "-z", "n", "-s", "y" if scan.is_file() else "n"]
    subprocess.run([dcm2niix, *options, "-o", folder, scan], check=True, capture_output=True)
    theirs = [
        to_ras(Volume(array, image.affine))
        for image in map(nibabel.load, folder.glob("*.nii"))
        for array in np.moveaxis(image.get_fdata(dtype=np.float32).reshape(*image.shape[:3], -1), 3, 0)
    ]
    ours = [to_ras(stack.load()) for stack in list_stacks(scan)]
    assert len(ours) == len(theirs)
    for volume in ours:
        (match,) = [other for other in theirs if np.allclose(volume.array, other.array, rtol=1e-6, atol=1e-4)]
        theirs.remove(match)
        corners = np.array(list(np.ndindex(2, 2, 2))) * np.subtract(volume.shape, 1)
        places_mm = [nibabel.affines.apply_affine(each.affine, corners) for each in (volume, match)]
        np.testing.assert_allclose(*places_mm, atol=0.01)
    return len(ours)


@pytest.mark.parametrize("name", STACK_COUNTS)
def test_real_scans_agree_with_dcm2niix(name, data, program, tmp_path):
    count = assert_agrees_with_dcm2niix(program("dcm2niix"), data / "dicom" / name, tmp_path / "theirs")
    assert count == STACK_COUNTS[name]


def test_every_real_scan_is_compared(data):
    assert {path.name for path in (data / "dicom").iterdir()} == set(STACK_COUNTS)


@pytest.mark.parametrize("write", [write_series, write_enhanced])
def test_the_tests_own_dicom_is_valid_and_means_the_same_to_dcm2niix(write, program, tmp_path):
    scan = write(tmp_path / "scan", numbered(), tilted())
    assert_agrees_with_dcm2niix(program("dcm2niix"), scan, tmp_path / "theirs")
    file = scan if scan.is_file() else scan / "0000.dcm"
    report = subprocess.run([program("dciodvfy"), file], capture_output=True, text=True, check=False).stderr
    assert "MRImage" in report
    assert "Error" not in report
