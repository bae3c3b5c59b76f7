"""Order, spacing, splitting and the choice of a stack."""

import shutil

import numpy as np
import pytest
from pydicom.uid import generate_uid

from liverflow.readers import list_stacks, read
from liverflow.readers.dicom import pixels
from testbed.dicom_builder import another_instance, classic_series, enhanced_image, item, save, write_series
from tests.readers.scans import AXIAL, CORONAL, SAGITTAL, assert_same_in_space, numbered, refusal, tilted


def one_series(*variants):
    """The slices of several stacks under one series UID. Stack n holds `numbered(start=1000 * n)`."""
    shared = {"SeriesInstanceUID": generate_uid()}
    return [
        classic_series(numbered(start=1000 * n), AXIAL, **shared | each) for n, each in enumerate(variants)
    ]


def save_jumbled(stacks, folder):
    slices = [dataset for stack in stacks for dataset in stack]
    save([slices[index] for index in np.random.default_rng(0).permutation(len(slices))], folder)
    return folder


def assert_split(folder, count):
    volumes = sorted((stack.load() for stack in list_stacks(folder)), key=lambda volume: volume.array.min())
    assert len({volume.source.stack_id for volume in volumes}) == len(volumes) == count
    for n, volume in enumerate(volumes):
        assert_same_in_space(volume, numbered(start=1000 * n), AXIAL)


def image_type(*words):
    return {"ImageType": ["ORIGINAL", "PRIMARY", *words]}


def test_order_and_spacing_come_from_positions_alone(tmp_path):
    slices = classic_series(numbered(), tilted(), SliceThickness=9, SpacingBetweenSlices=2, SliceLocation=0)
    for dataset, number in zip(slices, [4, 1, 6, 2, 2, 3], strict=True):
        dataset.InstanceNumber = number
        dataset.ImagePositionPatient = [round(value, 1) for value in dataset.ImagePositionPatient]
        dataset.ImageOrientationPatient = [
            round(value, 3 + number) for value in dataset.ImageOrientationPatient
        ]
    assert_same_in_space(read(save_jumbled([slices], tmp_path)), numbered(), tilted(), atol_mm=0.1)


def test_a_tilted_stack_keeps_its_shear(tmp_path):
    sheared = AXIAL.copy()
    sheared[1, 2] = 1.5
    assert_same_in_space(read(write_series(tmp_path, numbered(), sheared)), numbered(), sheared)


def test_duplicates_count_once_even_under_a_new_uid(tmp_path):
    slices = classic_series(numbered(), AXIAL)
    save([*slices, slices[1], another_instance(slices[4])], tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert_split(tmp_path, 1)


def test_one_uid_on_every_file_loses_no_slice(tmp_path):
    assert_split(write_series(tmp_path, numbered(), AXIAL, SOPInstanceUID="1.2.3"), 1)


@pytest.mark.parametrize(("lost", "height"), [([1], -15), ([4], 0), ([2, 3], -10)])
def test_a_missing_slice_is_refused_by_its_position(lost, height, tmp_path):
    save([dataset for k, dataset in enumerate(classic_series(numbered(), AXIAL)) if k not in lost], tmp_path)
    assert f"missing at position (-40.0, -30.0, {height:.1f}) mm" in refusal(tmp_path)


@pytest.mark.parametrize("shift", [(0, 0, 1.2), (3, 0, 0)])
def test_a_slice_out_of_line_is_refused(shift, tmp_path):
    slices = classic_series(numbered(), AXIAL)
    slices[2].ImagePositionPatient = np.add(slices[2].ImagePositionPatient, shift).tolist()
    assert "not evenly spaced" in refusal(save_jumbled([slices], tmp_path))


VARIANTS = {
    "echo times": [{"EchoTime": 2.3}, {"EchoTime": 4.6}],
    "echo numbers": [{"EchoNumbers": 1}, {"EchoNumbers": 2}],
    "Dixon types": [image_type("DIXON", word) for word in ("WATER", "FAT", "IN_PHASE", "OPP_PHASE")],
    "magnitude and phase": [image_type("M"), image_type("P")],
    "time points": [{"TemporalPositionIdentifier": n} for n in (1, 2, 3)],
    "acquisitions": [{"AcquisitionNumber": n} for n in (1, 2)],
    "acquisition times": [{"AcquisitionTime": time} for time in ("101500", "101530")],
    "trigger times": [{"TriggerTime": time} for time in (0, 30000)],
    "b-values": [{"DiffusionBValue": b} for b in (0.0, 50.0, 800.0)],
    "flip angles": [{"FlipAngle": angle} for angle in (3, 15)],
    "echoes at times": [{"EchoTime": echo, "AcquisitionNumber": n} for echo in (2.3, 4.6) for n in (1, 2)],
}


@pytest.mark.parametrize("variants", VARIANTS)
def test_one_series_is_split_and_never_interleaved(variants, tmp_path):
    assert_split(save_jumbled(one_series(*VARIANTS[variants]), tmp_path), len(VARIANTS[variants]))


@pytest.mark.parametrize("variants", VARIANTS)
def test_a_slice_lost_from_one_stack_is_not_made_up_from_another(variants, tmp_path):
    stacks = one_series(*VARIANTS[variants])
    del stacks[0][2]
    listed = list_stacks(save_jumbled(stacks, tmp_path))
    assert ["missing" in stack.refusal for stack in listed if stack.refusal] == [True]
    assert all(np.ptp(stack.load().array) < 1000 for stack in listed if not stack.refusal)


@pytest.mark.parametrize(
    ("vendor", "tag", "vr", "values", "traits"),
    [
        ("GE MEDICAL SYSTEMS", 0x0043102F, "SS", (1, 0), ("TE 2 ms",)),
        ("GE MEDICAL SYSTEMS", 0x00431039, "IS", ([1000000800, 8], [50, 8]), ("TE 2 ms", "b 50")),
        ("SIEMENS", 0x0019100C, "IS", (800, 50), ("TE 2 ms", "b 50")),
        ("Philips Medical Systems", 0x20011003, "FL", (800, 50), ("TE 2 ms", "b 50")),
    ],
)
def test_vendors_private_attributes_split_a_series(vendor, tag, vr, values, traits, tmp_path):
    stacks = one_series(*[{"Manufacturer": vendor, "ScanningSequence": "EP"}] * 2)
    for stack, value in zip(stacks, values, strict=True):
        for dataset in stack:
            dataset.add_new(tag, vr, value)
    assert_split(save_jumbled(stacks, tmp_path), 2)
    assert (list_stacks(tmp_path)[0].traits, read(tmp_path).array.min()) == (traits, 1000)


@pytest.mark.parametrize("count", [1, 3])
def test_times_and_acquisition_numbers_that_change_with_each_slice_do_not_shred_a_stack(count, tmp_path):
    stacks = one_series(*[{}] * count)
    for n, stack in enumerate(stacks):
        for k, dataset in enumerate(stack):
            dataset.AcquisitionNumber, dataset.AcquisitionTime = 2 * n + k % 2, f"101{n}0{k}"
            dataset.EchoTime = 80 + k / 10
    assert_split(save_jumbled(stacks, tmp_path), count)


@pytest.mark.parametrize("number", [lambda n, k: 6 * n + k, lambda n, k: 2 * k + n])
def test_time_points_marked_only_by_regular_instance_numbers_are_split(number, tmp_path):
    stacks = one_series({}, {})
    for n, k in np.ndindex(2, 6):
        stacks[n][k].InstanceNumber = number(n, k)
    assert_split(save_jumbled(stacks, tmp_path), 2)


def test_images_that_nothing_tells_apart_are_refused(tmp_path):
    stacks = one_series({}, {})
    assert "tells them apart" in refusal(save_jumbled(stacks, tmp_path / "same numbers"))
    for (n, k), number in zip(np.ndindex(2, 6), np.random.default_rng(0).permutation(12), strict=True):
        stacks[n][k].InstanceNumber = int(number)
    assert "tells them apart" in refusal(save_jumbled(stacks, tmp_path / "jumbled numbers"))


def test_three_planes_in_one_series(tmp_path):
    planes = {"axial": AXIAL, "coronal": CORONAL, "sagittal": SAGITTAL}
    stacks = [classic_series(numbered(), affine, SeriesInstanceUID="1.2") for affine in planes.values()]
    listed = list_stacks(save_jumbled(stacks, tmp_path))
    assert (len(listed), listed[0].plane) == (3, "axial")
    for stack in listed:
        assert_same_in_space(stack.load(), numbered(), planes[stack.plane])


def test_enhanced_frames_are_split_and_numbered(tmp_path):
    downward = AXIAL * [1, 1, -1, 1]
    echoes = np.stack([numbered(), numbered(start=1000)], axis=3)
    image = enhanced_image(echoes, downward, ContrastBolusAgentSequence=[item(CodeMeaning="Gadolinium")])
    for groups in image.PerFrameFunctionalGroupsSequence[::2]:
        groups.MRImageFrameTypeSequence[0].ComplexImageComponent = "PHASE"
    (path,) = save([image], tmp_path)
    volume = read(path)
    assert_same_in_space(volume, numbered(start=1000), downward)
    assert [frame.frame_number for frame in volume.source.dicom_frames] == [12, 10, 8, 6, 4, 2]
    assert (volume.source.acquisition.echo_time_ms, volume.source.acquisition.after_contrast) == (4, True)
    assert_same_in_space(read(path, series="1.1"), numbered(), downward)


def test_an_enhanced_file_with_fewer_positions_than_frames_is_refused(tmp_path):
    image = enhanced_image(numbered(), AXIAL)
    del image.PerFrameFunctionalGroupsSequence[-1]
    assert "6 frames but positions for 5" in refusal(save([image], tmp_path)[0])


def test_another_modality_is_refused(tmp_path):
    assert "its modality is PT" in refusal(write_series(tmp_path, numbered(), AXIAL, Modality="PT"))


def test_a_mosaic_is_refused_by_name(tmp_path):
    assert "mosaic" in refusal(write_series(tmp_path, numbered(), AXIAL, **image_type("M", "MOSAIC")))


def test_the_documented_order_of_stacks(tmp_path):
    t2 = {"EchoTime": 90, "RepetitionTime": 2000}
    best_first = [
        ("vibe portal venous_W", {}),
        ("vibe delayed_W", {}),
        ("vibe arterial_W", {}),
        ("vibe pre_W", {"ContrastBolusAgent": "Gadovist"}),
        ("dual echo", {"EchoTime": 4.6}),
        ("dual echo", {"EchoTime": 2.3}),
        ("vibe_opp", {}),
        ("thick T1", {"stretch": 8}),
        ("coronal T1", {"affine": CORONAL}),
        ("haste", t2),
        ("dwi", t2 | {"DiffusionBValue": 50.0}),
        ("dwi", t2 | {"DiffusionBValue": 800.0}),
        ("vibe post_W", {"stretch": 2}),
        ("vibe post_W", {"BodyPartExamined": "PELVIS"}),
        ("vibe post_F", {}),
        ("localizer", {}),
        ("vibe post_W_SUB", {}),
        ("vibe post", image_type("P")),
        ("vibe post", {"slices": 1}),
        ("post", {"Modality": "PT"}),
    ]
    for rank, (description, facts) in enumerate(best_first):
        facts = dict(facts, SeriesDescription=description, SeriesNumber=99 - rank)
        # Eight slices stand for a whole liver: only the thin stack falls short of 160 mm.
        affine = facts.pop("affine", AXIAL) * [1, 1, facts.pop("stretch", 4), 1]
        write_series(tmp_path / str(rank), numbered((2, 2, facts.pop("slices", 8))), affine, **facts)
    assert [99 - stack.source.series_number for stack in list_stacks(tmp_path)] == list(
        range(len(best_first))
    )


def test_series_takes_a_stack_id_a_series_number_or_a_uid(tmp_path):
    stacks = one_series(image_type("P") | {"SeriesNumber": 5}, {"SeriesNumber": 5})
    save_jumbled([*stacks, classic_series(numbered(start=7), AXIAL, SeriesDescription="post")], tmp_path)
    assert read(tmp_path).source.stack_id == "1"
    assert read(tmp_path, series="5").array.min() == 1000
    assert read(tmp_path, series=stacks[0][0].SeriesInstanceUID).array.min() == 1000
    phase = next(stack for stack in list_stacks(tmp_path) if "phase" in stack.traits)
    assert read(tmp_path, series=phase.source.stack_id).array.min() == 0
    assert "has no series '6'; it has 1, 5." in refusal(tmp_path, series="6")


def test_a_gap_in_the_best_stack_is_refused_rather_than_a_worse_stack_taken(tmp_path):
    write_series(tmp_path / "scout", numbered(), AXIAL, SeriesDescription="scout", SeriesNumber=2)
    (write_series(tmp_path / "vibe", numbered(), AXIAL) / "0002.dcm").unlink()
    assert "series 1 has a slice missing" in refusal(tmp_path)


def test_pixels_are_read_for_the_chosen_stack_alone(tmp_path, monkeypatch):
    files, original = [], pixels.read_pixel_bytes
    monkeypatch.setattr(pixels, "read_pixel_bytes", lambda *args: files.append(args[0]) or original(*args))
    stacks = list_stacks(save_jumbled(one_series(*VARIANTS["Dixon types"]), tmp_path))
    assert not files
    stacks[0].load()
    assert len(files) == 6


@pytest.mark.parametrize(
    ("description", "dixon_type", "after_contrast"),
    [
        ("t1_vibe_dixon_tra_in", "in_phase", None),
        ("AX_T1_F", None, None),
        ("dixon_T1_F", "fat", None),
        ("t1_vibe_dixon_tra_opp", "opposed_phase", None),
        ("FAT: Ax LAVA-Flex +C", "fat", True),
        ("WATER: Ax LAVA-Flex PRE", "water", False),
        ("OutPhase: Ax LAVA-Flex", "opposed_phase", None),
        ("Ax T1 IN/OUT PHASE", None, None),
        ("t1_fl2d_opp-in", None, None),
        ("Ax T2 FAT SAT prep", None, None),
        ("T2_W", None, None),
    ],
)
def test_what_descriptions_say(description, dixon_type, after_contrast, tmp_path):
    write_series(tmp_path, numbered((2, 2, 2)), AXIAL, SeriesDescription=description)
    acquisition = read(tmp_path).source.acquisition
    assert (acquisition.dixon_type, acquisition.after_contrast) == (dixon_type, after_contrast)


@pytest.mark.parametrize(
    ("description", "marks", "dixon_type"),
    [
        ("liver_F", {}, "fat"),
        ("liver_F", {"ScanOptions": ["PFP", "FS"]}, None),
        ("liver_F", {"SpectrallySelectedSuppression": "FAT"}, None),
        ("liver_F", {"ScanOptions": "DIXW"}, "water"),
        ("liver_F", image_type("W"), "water"),
        ("dual_in", {"EchoTime": 4.6}, "in_phase"),
        ("dual_in", {"EchoTime": 2.3}, None),
        ("dual_out", {"EchoTime": 4.6}, None),
    ],
)
def test_a_hint_in_the_description_yields_to_the_header(description, marks, dixon_type, tmp_path):
    write_series(tmp_path, numbered((2, 2, 2)), AXIAL, SeriesDescription=description, **marks)
    assert read(tmp_path).source.acquisition.dixon_type == dixon_type
