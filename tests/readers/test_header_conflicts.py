"""No volume from a header that gives two voxel sizes."""

import nibabel
import pytest

import liverflow
from liverflow.checks.header import header_doubts
from liverflow.readers import read
from testbed.dicom_builder import classic_series, enhanced_image, save, write_series
from tests.readers.scans import AXIAL, numbered, tilted


def nifti(path, sform, qform=AXIAL, qform_code=1, array=None):
    image = nibabel.Nifti1Image(numbered() if array is None else array, None)
    image.header.set_qform(qform, qform_code)
    image.header.set_sform(sform, 1)
    nibabel.save(image, path)
    return path


def doubts(scan):
    return " ".join(finding.message for finding in header_doubts(read(scan)))


@pytest.mark.parametrize("qform_code", [0, 1])
@pytest.mark.parametrize(
    ("scale", "size"),
    [((1, 1, 1.25), "1.5 x 2 x 6.25"), ((1.25, 0.8, 1), "1.875 x 1.6 x 5"), ((0.96, 1, 1), "1.44 x 2 x 5")],
)
def test_forms_of_two_sizes_name_both(scale, size, qform_code, tmp_path):
    path = nifti(tmp_path / "scan.nii", AXIAL * [*scale, 1], qform_code=qform_code)
    for scan in (path, nibabel.load(path)):
        assert f"{size} mm by the sform, but 1.5 x 2 x 5 mm by the" in doubts(scan)


def test_rounding_shear_a_registration_and_an_unset_pixdim_are_harmless(tmp_path):
    sheared = AXIAL.copy()
    sheared[1, 2] = 2.5
    for sform in (AXIAL * [1.5312 / 1.5, 1.001, 0.995, 1], sheared, tilted(), AXIAL * [-1, 1, 1, 1]):
        assert not doubts(nifti(tmp_path / "scan.nii", sform))
    assert not doubts(nifti(tmp_path / "scan.nii", AXIAL, qform=None, qform_code=0))


@pytest.mark.parametrize(
    ("stated", "thickness", "conflict"),
    [(6.25, 5, True), (2.5, 2.5, True), (-10, 5, True), (5.04, 9, False), (-5, 5, False), (1, 4, False)],
)
def test_spacing_between_slices_against_the_positions(stated, thickness, conflict, tmp_path):
    write_series(tmp_path / "a", numbered(), tilted(), SpacingBetweenSlices=stated, SliceThickness=thickness)
    image = enhanced_image(numbered(), tilted())
    measures = image.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.SpacingBetweenSlices, measures.SliceThickness = stated, thickness
    save([image], tmp_path / "b")
    both = f"5 mm by the slice positions, but {abs(stated)} mm by the Spacing Between Slices"
    assert [both in doubts(tmp_path / name) for name in "ab"] == [conflict] * 2


def test_a_stray_spacing_in_one_slice_is_harmless(tmp_path):
    slices = classic_series(numbered(), AXIAL, SpacingBetweenSlices=5)
    slices[0].SpacingBetweenSlices = 9
    save(slices, tmp_path)
    assert not doubts(tmp_path)


def test_segment_and_measure_give_the_mask_and_no_volume(data, tmp_path):
    scan = nibabel.load(data / "chaos-t2/images/13.nii.gz")
    path = nifti(tmp_path / "scan.nii", scan.affine, scan.affine * [1, 1, 1.25, 1], array=scan.get_fdata())
    automatic = liverflow.segment(path)
    for result in (automatic, liverflow.measure(path, automatic.mask)):
        assert (result.status, result.volume_ml) == ("doubtful", None)
        assert "voxel_size_conflict" in [finding.code for finding in result.findings]
    automatic.save(tmp_path / "out", formats="nifti")
    assert nibabel.load(tmp_path / "out/liver.nii.gz").get_fdata().sum() == automatic.mask.sum() > 0
