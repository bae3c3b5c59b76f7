"""Fixtures for batches of small phantoms."""

import shutil
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from liverflow.cohort.batch import run_batch
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.jobs.settings import JobSettings
from liverflow.methods.network.method import Network
from liverflow.modelfile import ModelFile
from liverflow.pipeline import Options
from liverflow.store.folder import Draft

_load_once = cache(ModelFile.load)


class InlineRunner:
    """Runs tasks in this process, which spares most tests the start of a worker."""

    def __init__(self):
        self.count = self.drafts = 0

    def run(self, tasks, *, count):
        for number, task in tasks:
            outcome = task(1)
            self.count += 1
            self.drafts += isinstance(outcome, Draft)
            yield number, outcome


@pytest.fixture
def runner():
    return InlineRunner()


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """Two different small scans."""
    folder = tmp_path_factory.mktemp("phantoms")
    for seed in range(2):
        scan, _ = synthetic_abdomen(seed=seed, spacing_mm=(4, 4, 9))
        nibabel.Nifti1Image(scan.array, scan.affine).to_filename(folder / f"{seed}.nii.gz")
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def _predictions():
    return {}


@pytest.fixture(autouse=True)
def network_runs_once(_predictions, monkeypatch):
    """These tests are of what becomes of a mask, so the network need see each scan only once."""
    predict = Network.predict

    def remembered(network, scan, structures=()):
        key = (hash(scan.array.tobytes()), scan.affine.tobytes(), scan.shape, *structures)
        if key not in _predictions:
            _predictions[key] = predict(network, scan, structures)
        return _predictions[key]

    monkeypatch.setattr(Network, "predict", remembered)
    monkeypatch.setattr(ModelFile, "load", _load_once)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "XDG_STATE_HOME", str(tmp_path / ".state")
    )  # other tests have the same scans elsewhere
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def add_scan(root, phantoms):
    def add(name, seed=0):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(phantoms[seed], root / name))

    return add


@pytest.fixture
def batch(root, out, runner):
    """Run a batch and give its rows by input. `runner` then counts the scans read, and the results made."""

    def run(
        *, root=root, out=out, method=None, model=None, redo=False, formats=("nifti",), on=runner, **options
    ):
        runner.count = runner.drafts = 0
        job_settings = JobSettings.checked(
            method=method, model=model, options=Options(formats=formats, **options), redo=redo
        )
        return {row.input: row for row in run_batch(root, out, job_settings, on).rows}

    return run


def edit_mask(path, target=None):
    """A small correction: the largest slice grows by a voxel."""
    image = nibabel.load(path)
    mask = np.asarray(image.dataobj).copy()
    largest = mask.sum(axis=(0, 1)).argmax()
    mask[..., largest] = binary_dilation(mask[..., largest])
    nibabel.Nifti1Image(mask, image.affine).to_filename(target or path)
    return (target or path).read_bytes()


def volume_of(path):
    image = nibabel.load(path)
    return pytest.approx(np.count_nonzero(image.dataobj) * abs(np.linalg.det(image.affine)) / 1000, abs=2e-3)


def write_map(path, scan_path, value):
    """A map without anatomy, on the scan's grid."""
    scan = nibabel.load(scan_path)
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(np.full(scan.shape, value, np.float32), scan.affine).to_filename(path)
