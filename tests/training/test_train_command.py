import nibabel
import numpy as np
import pytest
import torch

import liverflow
from liverflow.cli import main
from liverflow.evaluation import dice
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.modelfile import ModelFile, shipped_model_path
from liverflow.training.network import fitting, samples
from liverflow.training.network.subjects import subject_from_mri


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for seed in range(3):
        scan, liver = synthetic_abdomen(seed=seed)
        for part, array in (("images", scan.array), ("labels", liver.astype(np.uint8))):
            (folder / part).mkdir(exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(array, scan.affine), folder / part / f"case{seed}.nii")
    return folder


def test_fine_tuning_gives_a_working_model_with_its_provenance(folder, tmp_path, capsys):
    output = tmp_path / "mine.npz"
    assert main(["train", str(folder), "-o", str(output), "--steps", "3"]) == 0
    assert "before fine-tuning" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [output]
    mine, shipped = (ModelFile.load(path).provenance for path in (output, shipped_model_path("network")))
    assert mine.training_data.endswith("fine-tuned on 2 of the user's scans")
    assert (mine.licence, mine.version != shipped.version) == (shipped.licence, True)
    scan, liver = synthetic_abdomen(seed=9)
    assert dice(liverflow.segment(scan, model=output).mask, liver) > 0.9


def test_the_water_flow_trains_and_is_scored(folder, tmp_path, capsys):
    output = tmp_path / "mine.npz"
    assert main(["train", str(folder), "-o", str(output), "--method", "waterflow"]) == 0
    assert "held back case" in capsys.readouterr().out
    assert liverflow.Segmenter(model=output).model.method == "waterflow"


def test_training_never_replaces_another_file(folder, tmp_path, capsys):
    output = tmp_path / "notes.txt"
    output.write_text("mine")
    assert main(["train", str(folder), "-o", str(output)]) == 2
    assert "not a liverflow model" in capsys.readouterr().err
    assert output.read_text() == "mine"


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_CHECKPOINT_STEPS", 2)
    monkeypatch.setattr(samples, "_LAYOUTS", [(1, 2)])
    subjects = [subject_from_mri(*synthetic_abdomen())]
    schedule = fitting.Schedule(steps=4, learning_rate=1e-3, normalising=0.5)

    def run(name, progress):
        return fitting.fit(
            subjects, schedule, start={}, checkpoint=tmp_path / name, progress=progress
        ).state_dict()

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    straight = run("straight", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt)
    steps = []
    resumed = run("broken", lambda done, _: steps.append(done))
    assert steps == [3, 4]
    assert all(torch.equal(straight[name], resumed[name]) for name in straight)
