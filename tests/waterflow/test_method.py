import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import liverflow
from benchmarks.waterflow.alterations import dark_liver_in_thick_fat
from liverflow.cli import main
from liverflow.errors import InputError
from liverflow.evaluation import dice
from liverflow.imaging.grid import crop, resample
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import Volume
from liverflow.methods.waterflow import WaterFlow
from liverflow.methods.waterflow.classifier import Classifier
from liverflow.methods.waterflow.model import model_with
from liverflow.methods.waterflow.settings import PAPER, SHIPPED, changed
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.readers import read, read_image
from liverflow.writers.nifti import render_nifti
from testbed.painter.abdomen import Abdomen

MODEL = ModelFile.load(shipped_model_path("waterflow"))


@pytest.fixture(scope="module")
def method():
    return WaterFlow(MODEL, threads=2)


@pytest.fixture(scope="module")
def phantom():
    return synthetic_abdomen(spacing_mm=(2.5, 2.5, 7))


@pytest.fixture(scope="module")
def prediction(method, phantom):
    return method.predict(phantom[0])


def status(scan):
    return liverflow.segment(scan, method="waterflow").status


def test_the_phantom_is_segmented_and_passes_the_checks(phantom, prediction):
    assert dice(prediction.mask, phantom[1]) > 0.93
    assert status(phantom[0]) == "ok"


def test_the_phantom_depends_on_its_seed_alone():
    first, again, other = (synthetic_abdomen(seed=seed, spacing_mm=(6, 6, 9))[0] for seed in (1, 1, 2))
    assert first.source.synthetic
    assert np.array_equal(first.array, again.array)
    assert not np.array_equal(first.array, other.array)


def test_axis_order_and_flips_do_not_change_the_liver(method, phantom, prediction):
    scan = phantom[0]
    affine = scan.affine[:, [2, 0, 1, 3]]
    affine[:, 3] += affine[:, 1] * (scan.shape[0] - 1)
    affine[:, 1] *= -1
    mask = method.predict(Volume(scan.array.transpose(2, 0, 1)[:, ::-1], affine)).mask
    assert np.array_equal(mask[:, ::-1].transpose(1, 2, 0), prediction.mask)


@pytest.mark.parametrize(
    "change",
    [
        lambda array: array * 1e-6,
        lambda array: (array - array.mean()) / array.std(),
        lambda array: array * np.linspace(0.6, 1.4, array.shape[1])[:, None],
        lambda array: np.where(np.random.default_rng(0).random(array.shape) < 1e-5, 1e7, array),
    ],
    ids=["tiny values", "zero mean", "shading", "hot voxels"],
)
def test_the_grey_scale_hardly_matters(method, phantom, prediction, change):
    assert dice(method.predict(phantom[0].with_array(change(phantom[0].array))).mask, prediction.mask) > 0.97


def test_an_oblique_thin_slice_grid_gives_the_same_liver(method, phantom):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("yz", (25, 20), degrees=True).as_matrix() * 3
    affine[:3, 3] = -affine[:3, :3] @ (60, 50, 50)
    scan, liver = (
        resample(phantom[0].with_array(a * 1.0), (120, 100, 100), affine)
        for a in (phantom[0].array, phantom[1])
    )
    assert dice(method.predict(scan).mask, liver.array > 0.5) > 0.92


def test_a_cut_liver_is_found_and_blank_slices_stay_empty(method, phantom):
    array = phantom[0].array.copy()
    array[..., 24:] = 0
    mask = method.predict(phantom[0].with_array(array)).mask
    assert not mask[..., 24:].any()
    assert dice(mask[..., :24], phantom[1][..., :24]) > 0.9


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((90, 90, 30)),
        np.full((90, 90, 30), 7.0),
        np.random.default_rng(0).rayleigh(size=(90, 90, 30)),
        np.random.default_rng(0).normal(size=(90, 90, 30)),
        np.random.default_rng(0).random((2, 3, 2)),
        np.pad(np.ones((1, 1, 1)), 20),
        np.pad(np.ones((60, 60, 20)), 10),
        np.broadcast_to(np.arange(30.0), (90, 90, 30)),
    ],
    ids=["zero", "constant", "noise", "signed noise", "tiny", "one voxel", "box", "ramp"],
)
def test_images_of_nothing_give_an_empty_mask(method, array):
    mask = method.predict(Volume(array, np.diag([3.5, 3.5, 8, 1]))).mask
    assert mask.shape == array.shape
    assert not mask.any()


def test_a_void_in_the_liver_is_not_ok(phantom):
    scan, liver = phantom
    offsets_mm = (
        np.moveaxis(np.indices(scan.shape), 0, -1) - np.argwhere(liver).mean(axis=0)
    ) * scan.spacing_mm
    scan = scan.with_array(scan.array * (np.linalg.norm(offsets_mm, axis=-1) > 60))
    assert status(scan) == "doubtful"


def test_two_slices_are_not_ok(phantom):
    scan = crop(phantom[0], (slice(0, None), slice(0, None), slice(22, 24)))
    assert status(scan) != "ok"


def test_stages_show_one_slice_and_the_transfer_function(prediction):
    stages = prediction.stages()
    assert len({image.shape for image in stages.images.values()}) == 1
    assert all(image.ndim == 2 and np.ptp(image) > 0 for image in stages.images.values())
    assert abs(stages.curves["Transfer function"].argmin() - stages.curves["Liver grey levels"].argmax()) < 15


def test_a_model_without_its_arrays_is_refused():
    with pytest.raises(InputError, match="damaged"):
        WaterFlow(replace(MODEL, arrays={}))


def test_the_shipped_model_states_its_terms():
    assert "CHAOS" in MODEL.provenance.training_data
    assert MODEL.provenance.licence == "CC BY-NC-SA 4.0"


def test_the_demo_is_labelled_as_synthetic(tmp_path, capsys):
    assert main(["demo", "--method", "waterflow", "-o", str(tmp_path)]) == 0
    assert "(synthetic scan)" in capsys.readouterr().out
    assert json.loads((tmp_path / "result.json").read_text())["status"] == "ok"
    assert "synthetic" in (tmp_path / "report.html").read_text().lower()


@pytest.mark.parametrize("name", ["mr-brain", "mr-vertebra"])
def test_other_body_parts_give_an_empty_mask(method, data, name):
    assert not method.predict(read(data / "other" / f"{name}.nii.gz")).mask.any()


@pytest.mark.parametrize(
    ("folder", "contrast"),
    [
        ("chaos-t2", "fat-suppressed T2"),
        ("chaos-t1", "T1 in-phase"),
        ("chaos-t1-opposed", "T1 opposed-phase"),
    ],
)
def test_the_contrast_is_chosen_from_the_scan(method, data, folder, contrast):
    scan = read(data / folder / "images/34.nii.gz")
    assert method.trace(scan).contrast.name == contrast


def test_a_mask_that_the_network_does_not_bear_out_is_doubtful(data):
    assert status(read(data / "other/mr-coronal-kidneys.nii.gz")) == "doubtful"


def test_a_contrast_enhanced_scan_from_another_scanner_is_ok(data):
    assert status(read(data / "dicom/siemens-vibe")) == "ok"


def test_a_dark_liver_in_thick_fat_of_its_own_grey_level_is_found(method, data):
    scan, labels = (read_image(data / "chaos-t2" / part / "13.nii.gz") for part in ("images", "labels"))
    altered = dark_liver_in_thick_fat(Abdomen(scan, labels.array, "t2"), np.random.default_rng(0))
    assert dice(method.predict(altered.scan).mask, altered.liver) > 0.83


def as_before_the_curves(release):
    """The shipped model's first contrast, in the form that an earlier release gave a user's own."""
    method = {**MODEL.settings["method"], "transfer": "local", "opening_mm": 5.0}
    arrays = {name: array[:1].astype(np.float32) for name, array in MODEL.arrays.items() if name != "curves"}
    arrays |= {name: array[None] for name, array in vars(Classifier.untrained()).items()}
    arrays["output_bias"] += 1
    settings = {"method": method, "contrasts": [{"name": "", "outline_level": 0.4}], "limits": {}}
    if release == "0.1.0":
        del method["own_spreads"], settings["contrasts"]
        method["outline_level"] = 0.4
        arrays = {name: array[0] for name, array in arrays.items()}
    return ModelFile.create("waterflow", settings, arrays, training_data="", licence="")


@pytest.mark.parametrize(("release", "own_spreads"), [("0.1.0", 0), ("0.2.0", 4)])
def test_a_model_of_an_earlier_release_still_runs(phantom, release, own_spreads):
    old = WaterFlow(as_before_the_curves(release))
    assert (old.model.settings.own_spreads, old.trace(phantom[0]).outline_level) == (own_spreads, 0.4)
    assert dice(old.predict(phantom[0]).mask, phantom[1]) > 0.93


def test_the_shipped_settings_on_a_model_without_curves_use_its_own_transfer_function(tmp_path):
    as_before_the_curves("0.2.0").save(tmp_path / "old.npz")
    assert model_with("shipped", tmp_path / "old.npz").settings["method"]["transfer"] == "local"


def test_the_papers_settings_give_the_voxels_that_they_always_gave(data):
    mask = WaterFlow(model_with("paper", None)).predict(read(data / "chaos-t2/images/02.nii.gz")).mask
    assert np.count_nonzero(mask) == pytest.approx(67176, rel=0.002)  # processors round differently


def test_settings_apply_in_turn():
    assert changed(SHIPPED, "paper") == PAPER
    assert changed(SHIPPED, "gamma=2, paper, Link-Slices=True,rain=uniform") == replace(
        PAPER, link_slices=True, rain="uniform"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gama=1", "unknown setting"),
        ("gamma=nan", "a number"),
        ("gamma", "a number"),
        ("rain=snow", "one of"),
    ],
)
def test_a_bad_setting_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        liverflow.Segmenter(settings=text)


def test_the_papers_settings_and_every_stage_from_the_command_line(phantom, tmp_path):
    scan = tmp_path / "scan.nii.gz"
    scan.write_bytes(render_nifti(phantom[0].with_array(phantom[0].array.astype(np.float32))))
    output = tmp_path / "out"
    command = ["segment", str(scan), "-o", str(output), "--format", "stages,nifti"]
    assert main(command) == 2
    water = {}
    for settings in ("paper", "gamma=0.5", "shipped"):
        assert main([*command, "--settings", settings]) in (0, 3)
        water[settings] = np.load(output / "stages/07-water-amount.npy")
        assert water[settings].sum() == np.load(output / "stages/06-stopping-of-rainfall.npy").sum()
    assert water["gamma=0.5"].sum() == pytest.approx(water["shipped"].sum() / 2, rel=0.02)
    assert json.loads((output / "result.json").read_text())["model"]["version"] == MODEL.provenance.version
    assert len(list(output.glob("stages/*.png"))) == 10
    table = np.genfromtxt(output / "stages/features.csv", delimiter=",", names=True)
    row = table[table["area_mm2"].argmax()]
    inside = np.load(output / "stages/08-candidate-segments.npy") == row["segment"]
    assert np.flatnonzero(inside.any(axis=(1, 2))).tolist() == [row["slice"]]
    assert (row["mean_water"], row["is_liver"]) == (pytest.approx(water["shipped"][inside].mean()), 1)


def test_a_probability_is_refused_before_any_scan_is_segmented():
    with pytest.raises(liverflow.InputError, match="no probability"):
        liverflow.Segmenter(method="waterflow").check_formats(["nifti", "probability"])
