"""The shipped network. It trained on the CHAOS scans, so these test logic and not accuracy."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import liverflow
from liverflow.evaluation import dice
from liverflow.imaging.grid import Orientation, crop, resample, to_ras
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Volume
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.readers import read_image


@pytest.fixture(scope="module")
def segmenter():
    return liverflow.Segmenter()


@pytest.fixture(scope="module")
def phantom(segmenter):
    scan = to_ras(synthetic_abdomen()[0])
    return scan, segmenter.segment(scan).mask


@pytest.fixture(scope="module")
def real(data):
    scan = liverflow.read(data / "chaos-t2/images/34.nii.gz")
    return to_ras(scan), to_ras(read_image(data / "chaos-t2/labels/34.nii.gz")).array == 1


def test_the_phantoms_liver_is_found(segmenter):
    scan, liver = synthetic_abdomen()
    result = segmenter.segment(scan)
    assert result.status == "ok"
    assert dice(result.mask, liver) > 0.9


def test_every_axis_order_and_flip_gives_the_same_liver(segmenter, phantom):
    scan, expected = phantom
    for axes, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        affine = (scan.affine @ np.diag([*signs, 1]))[:, [*axes, 3]]
        orientation = Orientation.of(affine)
        result = segmenter.segment(Volume(orientation.undo(scan.array), affine))
        assert np.array_equal(orientation.apply(result.mask), expected)


def test_any_number_of_threads_gives_the_same_mask(phantom):
    scan, expected = phantom
    for threads in (1, 3):
        assert np.array_equal(liverflow.Segmenter(threads=threads).segment(scan).mask, expected)


def spoil(array, value):
    array = array.astype(np.float32)
    array.flat[np.random.default_rng(0).integers(array.size, size=30)] = value
    return array


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a * 1e4,
        lambda a: a * 1e-5,
        lambda a: a + 500.0,
        lambda a: spoil(a, 1e9),
        lambda a: spoil(a, np.nan),
    ],
    ids=["large", "small", "offset", "hot", "nan"],
)
def test_the_grey_scale_does_not_matter(segmenter, phantom, change):
    scan, expected = phantom
    assert dice(segmenter.segment(scan.with_array(change(scan.array))).mask, expected) > 0.99


def test_zero_padding_does_not_matter(segmenter, phantom):
    scan, expected = phantom
    result = segmenter.segment(Volume(np.pad(scan.array, 20), scan.affine))
    assert np.array_equal(result.mask, np.pad(expected, 20))


@pytest.mark.parametrize("degrees", [12, 40])
def test_an_oblique_grid_gives_the_same_liver(segmenter, real, degrees):
    scan, liver = real
    affine = np.eye(4)
    affine[:3, :3] = 2.5 * Rotation.from_euler("xz", [degrees, degrees / 2], degrees=True).as_matrix()
    affine[:3, 3] = scan.affine[:3] @ [*np.array(scan.shape) / 2, 1] - affine[:3, :3] @ [70, 70, 70]
    result = segmenter.segment(resample(scan, (140, 140, 140), affine))
    assert (
        dice(result.mask, resample(scan.with_array(liver * 1.0), (140, 140, 140), affine).array > 0.5) > 0.93
    )
    assert result.status == "ok"


@pytest.mark.parametrize(
    "array",
    [np.zeros((60, 60, 30)), np.full((60, 60, 30), 7.0), np.random.default_rng(0).rayleigh(50, (90, 90, 40))],
    ids=["zero", "constant", "noise"],
)
def test_nothing_is_no_liver(segmenter, array):
    result = segmenter.segment(Volume(array, np.diag([4, 4, 6, 1])))
    assert (result.status, result.volume_ml, result.mask.any()) == ("no_liver", None, False)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("other/mr-brain.nii.gz", "no_liver"),
        ("other/mr-vertebra.nii.gz", "no_liver"),
        ("other/mr-slab.nii.gz", "partial"),
        ("dicom/siemens-vibe", "ok"),
        ("chaos-t2/images/01.nii.gz", "ok"),
        ("chaos-t2/images/36.nii.gz", "ok"),
        ("chaos-t1/images/13.nii.gz", "ok"),
    ],
)
def test_status_of_real_scans(segmenter, data, path, status):
    result = segmenter.segment(data / path)
    assert result.status == status
    assert (result.volume_ml is not None) == (status == "ok")


def test_a_cut_off_dome_is_partial(segmenter, real):
    scan, liver = real
    top = np.flatnonzero(liver.any(axis=(0, 1)))[-1]
    result = segmenter.segment(crop(scan, (slice(0, None), slice(0, None), slice(0, top - 3))))
    assert (result.status, result.volume_ml) == ("partial", None)
    assert "superior" in result.findings[0].message


@pytest.mark.parametrize(
    "fault",
    [
        (-1, 1, 1),
        (1, -1, 1),
        (1, 1, -1),
        (-1, 1, -1),
        (-1, -1, 1),
        (2, 2, 2),
        (0.5, 0.5, 0.5),
        (0.3, 0.3, 0.3),
        (0.1, 0.1, 0.1),
        (1, 1, 2),
        (10, 10, 10),
    ],
)
def test_a_wrong_header_gives_the_right_liver_or_doubt(segmenter, real, fault):
    scan, liver = real
    result = segmenter.segment(Volume(scan.array, np.diag([*fault, 1]) @ scan.affine))
    right = abs(np.prod(fault)) == 1 and dice(result.mask, liver) > 0.9
    assert result.status == "doubtful" or (result.status == "ok" and right)


@pytest.mark.parametrize(
    ("shape", "spacing_mm"),
    [
        ((40, 7, 4), (1.5, 2, 5)),
        ((2, 2, 2), (1, 1, 1)),
        ((30, 30, 9), (1e-3,) * 3),
        ((30, 30, 9), (5e3, 1e-3, 50)),
    ],
)
@pytest.mark.parametrize("degrees", [0, 40])
def test_absurd_grids_are_no_liver(segmenter, shape, spacing_mm, degrees):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xz", [degrees] * 2, degrees=True).as_matrix() * spacing_mm
    scan = Volume(np.random.default_rng(0).uniform(0, 300, shape), affine)
    assert segmenter.segment(scan).status == "no_liver"


def test_the_spleen_has_a_mask_a_status_and_a_volume(segmenter, data):
    result = segmenter.segment(data / "chaos-t2/images/34.nii.gz", structures=["spleen"])
    spleen = result.regions["spleen"]
    assert dice(spleen.mask, read_image(data / "chaos-t2/labels/34.nii.gz").array == 4) > 0.9
    assert spleen.volume_ml == pytest.approx(spleen.mask.sum() * result.scan.voxel_ml)
    assert not (spleen.mask & result.mask).any()


def test_the_interval_holds_the_volume_and_widens_for_a_harder_scan(segmenter, real):
    scan, liver = real
    noise = np.random.default_rng(0).normal(0, np.median(scan.array[liver]) / 6, scan.shape)
    widths = []
    for array in (scan.array, np.abs(scan.array + noise)):
        result = segmenter.segment(scan.with_array(array))
        low, high = result.volume_interval_ml
        assert low < result.volume_ml < high
        widths.append(high / low)
    assert widths[0] < widths[1]


def test_the_probability_bears_out_the_mask(segmenter, phantom):
    scan, expected = phantom
    probability = segmenter.segment(scan).probability()
    assert dice(probability > 0.5, expected) > 0.98
    assert 0 <= probability.min() < 0.01 < 0.99 < probability.max() <= 1


@pytest.mark.parametrize("gain", [0.5, 2])
def test_a_tumour_that_bulges_out_is_inside_the_mask_but_doubted(segmenter, real, gain):
    scan, liver = real
    voxels = np.argwhere(liver)
    lower = voxels[voxels[:, 2] == int(np.quantile(voxels[:, 2], 0.3))]
    offsets_mm = (np.moveaxis(np.indices(scan.shape), 0, -1) - lower[lower[:, 0].argmin()]) * scan.spacing_mm
    tumour = np.linalg.norm(offsets_mm, axis=-1) < 45
    grey = gain * np.median(scan.array[liver]) * np.random.default_rng(0).normal(1, 0.08, scan.shape)
    result = segmenter.segment(scan.with_array(np.where(tumour, grey, scan.array)))
    assert result.mask[tumour & ~liver].mean() > 0.85
    # It might as well press on the liver, so a person decides, and is shown where.
    (place_mm,) = (finding.position_mm for finding in result.findings if finding.code == "mass_outside")
    assert tumour[tuple(np.rint(np.linalg.solve(scan.affine, [*place_mm, 1])[:3]).astype(int))]
    assert result.status == "doubtful"


def with_settings(folder, **settings):
    ModelFile.load(shipped_model_path("network")).with_settings(**settings).save(folder / "model.npz")
    return liverflow.Segmenter(model=folder / "model.npz")


def test_a_second_look_makes_a_shaded_scan_surer(real, tmp_path):
    scan, liver = real
    shaded = scan.with_array(scan.array * np.exp(np.linspace(-3.5, 3.5, scan.shape[1]))[:, None])
    once, twice = (with_settings(tmp_path, second_look=start).segment(shaded) for start in (9, 0))
    assert twice.unsure_mm2.sum() < once.unsure_mm2.sum()
    assert dice(twice.mask, liver) > max(dice(once.mask, liver) - 0.002, 0.9)


def test_the_open_network_is_free_of_chaos_and_its_terms(real):
    scan, liver = real
    segmenter = liverflow.Segmenter(model="open")
    assert "CHAOS" not in segmenter.model.training_data
    assert segmenter.model.licence.startswith("CC BY 4.0")
    assert dice(segmenter.segment(scan).mask, liver) > 0.9
