"""The signal fat fraction. Made pairs of known fraction show the arithmetic and the guards."""

import nibabel
import numpy as np
import pytest
from pydicom.uid import generate_uid
from scipy.ndimage import binary_erosion

import liverflow
from liverflow import InputError, Volume
from liverflow.cli import main
from liverflow.readers import list_stacks
from liverflow.writers import load_result
from liverflow.writers.formats import FILE_NAMES
from testbed.dicom_builder import write_series


def images(liver, percent):
    """By role, with noise. The liver's rim is mixed with the fat around it, and is most of the mask."""
    fat = np.where(binary_erosion(liver, iterations=2), percent / 100, 0.45)
    clean = {"water": 1 - fat, "fat": fat, "in_phase": np.ones_like(fat), "opposed_phase": abs(1 - 2 * fat)}
    random = np.random.default_rng(1)
    return {role: abs(random.normal(1000 * image, 8)).astype(np.float32) for role, image in clean.items()}


def write_echoes(folder, liver, affine, percent, times_ms, number=1, **attributes):
    made, uid = images(liver, percent), generate_uid()
    for echo, (role, time_ms) in enumerate(zip(("opposed_phase", "in_phase"), times_ms, strict=True), 1):
        own = {"SeriesInstanceUID": uid, "SeriesNumber": number, "EchoTime": time_ms, "EchoNumbers": echo}
        write_series(folder / f"{number}-{echo}", made[role], affine, **own | attributes)
    return folder


def outcome(result):
    """The figure, or else the code of the reason why there is none."""
    fat = result.measurements.fat_fraction
    assert (fat is None) == (result.fat_fraction_map is None)
    return fat.median_percent if fat else result.findings[-1].code


@pytest.mark.parametrize("percent", [2, 12, 35])
@pytest.mark.parametrize("roles", [("in_phase", "opposed_phase"), ("water", "fat")])
def test_a_named_pair_gives_its_fraction_away_from_the_rim(liver, affine, roles, percent):
    pair = {role: Volume(images(liver, percent)[role], affine) for role in roles}
    result = liverflow.measure(pair[roles[0]], liver, reviewed_by="x", fat_fraction=pair)
    assert outcome(result) == pytest.approx(percent, abs=0.2)
    assert result.measurements.fat_fraction.upper_quartile_percent < percent + 1


def test_the_command_writes_the_figure_the_map_and_the_caveat(tmp_path, nifti, liver):
    made = images(liver, 20)
    scan = nifti("echoes.nii", np.stack([made["opposed_phase"], made["in_phase"]], axis=-1))
    arguments = ["measure", "--reviewed-by=x", scan, nifti("mask.nii", liver), "-o", tmp_path / "out"]
    assert main([*map(str, arguments), "--in-phase", "2", "--opposed-phase", "1"]) == 0
    assert load_result(tmp_path / "out")["measurements"]["fat_fraction"]["median_percent"] == pytest.approx(
        20, abs=0.2
    )
    fat_map = nibabel.load(tmp_path / "out" / FILE_NAMES["fat_fraction"]).get_fdata()
    assert fat_map[20, 19, 12] == pytest.approx(20, abs=2)
    assert not fat_map[~liver].any()
    assert "It is not PDFF" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("tesla", "times_ms", "attributes", "expected"),
    [
        (1.5, (2.38, 4.76), {}, pytest.approx(15, abs=0.2)),
        (3, (1.23, 2.46), {}, pytest.approx(15, abs=0.2)),
        (None, (2.38, 4.76), {"ImagingFrequency": 63.6}, pytest.approx(15, abs=0.2)),
        (1.5, (2.38, 4.76), {"ImagingFrequency": 123.2}, "fat_echo_times"),
        (3, (2.38, 4.76), {}, "fat_echo_times"),
        (3, (3.69, 2.46), {}, "fat_echo_times"),
        (1.5, (2.38, 4.76), {"ContrastBolusAgent": "Gadovist"}, "fat_after_contrast"),
    ],
)
def test_echoes_are_matched_by_time_and_field(tmp_path, liver, affine, tesla, times_ms, attributes, expected):
    write_echoes(tmp_path, liver, affine, 15, times_ms, MagneticFieldStrength=tesla, **attributes)
    assert outcome(liverflow.measure(tmp_path, liver, reviewed_by="x", fat_fraction=True)) == expected


def test_the_dixon_pair_before_contrast_is_taken(tmp_path, liver, affine):
    for number, (phase, percent) in enumerate([("post", 5), ("pre", 25)]):
        for offset, role in enumerate(["fat", "water"], 1):
            attributes = {
                "SeriesNumber": 2 * number + offset,
                "SeriesDescription": f"dixon_{phase}_{role[0]}",
            }
            write_series(tmp_path / phase / role, images(liver, percent)[role], affine, **attributes)
    result = liverflow.measure(tmp_path, liver, series="2", reviewed_by="x", fat_fraction=True)
    assert outcome(result) == pytest.approx(25, abs=0.2)
    assert result.measurements.fat_fraction.images == ("4", "3")
    assert result.findings[-1].code == "fat_other_acquisition"


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, pytest.approx(15, abs=0.2)),
        ({"FlipAngle": 70}, "fat_different_sequences"),
        ({"AcquisitionTime": "102500"}, "fat_different_sequences"),
        ({"FrameOfReferenceUID": "1.2.3"}, "fat_other_frame"),
        ({"PatientID": "ANOTHER"}, "fat_no_pair"),
    ],
)
def test_two_series_are_a_pair_only_if_acquired_together(tmp_path, liver, affine, attributes, expected):
    made, common = images(liver, 15), {"FlipAngle": 10, "AcquisitionTime": "102000"}
    write_series(tmp_path / "a", made["in_phase"], affine, EchoTime=4.6, **common)
    write_series(
        tmp_path / "b", made["opposed_phase"], affine, EchoTime=2.3, SeriesNumber=2, **common | attributes
    )
    assert (
        outcome(liverflow.measure(tmp_path, liver, series="1", reviewed_by="x", fat_fraction=True))
        == expected
    )


def test_a_named_image_of_another_patient_is_refused(tmp_path, liver, affine):
    own = write_series(tmp_path / "a", images(liver, 9)["water"], affine)
    other = write_series(tmp_path / "b", images(liver, 9)["fat"], affine, PatientID="ANOTHER")
    with pytest.raises(InputError, match="another patient"):
        liverflow.measure(own, liver, reviewed_by="x", fat_fraction={"water": own, "fat": other})


def test_the_mask_is_carried_to_a_pair_on_its_own_grid(liver, voxels, affine):
    made = images(liver, 18)
    turned = {role: nibabel.Nifti1Image(made[role], affine).slicer[::-1, ::2] for role in ("water", "fat")}
    result = liverflow.measure(Volume(voxels, affine), liver, reviewed_by="x", fat_fraction=turned)
    assert outcome(result) == pytest.approx(18, abs=0.3)
    assert np.array_equal(result.fat_fraction_map.array != 0, liver[::-1, ::2])


@pytest.mark.parametrize(
    ("pair", "code"),
    [
        (lambda made: {"in_phase": made["opposed_phase"], "opposed_phase": made["in_phase"]}, "fat_negative"),
        (lambda made: {"water": made["fat"], "fat": made["water"]}, "fat_pair_swapped"),
        (lambda made: {"water": made["water"], "fat": made["fat"].slicer[1:]}, "fat_different_grids"),
        (
            lambda made: {role: made[role].slicer[:, :, :12] for role in ("water", "fat")},
            "fat_pair_misses_liver",
        ),
    ],
)
def test_an_unsuitable_pair_gives_no_figure(liver, affine, pair, code):
    made = {role: nibabel.Nifti1Image(array, affine) for role, array in images(liver, 15).items()}
    assert outcome(liverflow.measure(made["water"], liver, reviewed_by="x", fat_fraction=pair(made))) == code


def test_iron_is_named_as_a_cause_of_a_negative_result(liver, voxels, affine):
    pair = {"in_phase": Volume(0.7 * voxels, affine), "opposed_phase": Volume(voxels, affine)}
    message = (
        liverflow.measure(pair["in_phase"], liver, reviewed_by="x", fat_fraction=pair).findings[-1].message
    )
    assert "(-21 %), a sign of iron or of a swapped pair" in message


@pytest.mark.parametrize("named", [False, True])
def test_a_real_field_map_gives_no_figure(data, named):
    scan = liverflow.read(data / "dicom/ge-dual-echo")
    mask = np.zeros(scan.shape, bool)
    mask[40:90, 50:90, 4:12] = True
    echoes = [stack.source.stack_id for stack in list_stacks(scan.source.path)[:2]]
    choice = dict(zip(("opposed_phase", "in_phase"), echoes, strict=True)) if named else True
    assert outcome(liverflow.measure(scan, mask, reviewed_by="x", fat_fraction=choice)) == "fat_echo_times"


@pytest.mark.parametrize("patient", ["01", "03", "32"])
def test_real_pairs_agree_with_a_direct_calculation(data, patient):
    """The field of 01 cuts off the dome; 03 agrees least of the 16; 32 is fatty, and also there as DICOM."""
    pair = {
        role: data / f"{folder}/images/{patient}.nii.gz"
        for role, folder in (("in_phase", "chaos-t1"), ("opposed_phase", "chaos-t1-opposed"))
    }
    liver = nibabel.load(data / f"chaos-t1/labels/{patient}.nii.gz").get_fdata() == 1
    in_phase, opposed = (nibabel.load(path).get_fdata()[liver] for path in pair.values())
    direct = pytest.approx(np.median(50 * (in_phase - opposed) / np.maximum(in_phase, 1)), abs=1)
    assert outcome(liverflow.measure(pair["in_phase"], liver, fat_fraction=pair, reviewed_by="x")) == direct
    if patient == "32":
        assert outcome(liverflow.segment(data / "dicom/philips-dual-echo", fat_fraction=True)) == direct


def _real_pair(data, patient):
    folders = {"in_phase": "chaos-t1", "opposed_phase": "chaos-t1-opposed"}
    return {role: data / f"{folder}/images/{patient}.nii.gz" for role, folder in folders.items()}


def test_a_pair_from_another_breath_hold_is_aligned(data):
    """Where the T2 scan has this liver, the T1 pair has much else."""
    pair = _real_pair(data, "37")
    own, carried = (
        liverflow.segment(scan, fat_fraction=pair).measurements.fat_fraction
        for scan in (pair["in_phase"], data / "chaos-t2/images/37.nii.gz")
    )
    assert own.offset_mm is None and np.linalg.norm(carried.offset_mm) > 20
    assert carried.median_percent == pytest.approx(own.median_percent, abs=0.4)


def test_another_patients_pair_gives_no_figure(data):
    result = liverflow.segment(data / "chaos-t2/images/20.nii.gz", fat_fraction=_real_pair(data, "32"))
    assert outcome(result) == "fat_not_aligned"
