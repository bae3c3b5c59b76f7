import shutil

import nibabel
import pytest

from liverflow.cohort import run_batch
from liverflow.jobs.job import Recipe
from liverflow.phantom import synthetic_abdomen
from liverflow.pipeline import Options


class InlineRunner:
    """Runs tasks in this process, which spares most tests the start of a worker."""

    def __init__(self):
        self.count = 0

    def run(self, tasks, *, count):
        for number, task in tasks:
            self.count += 1
            yield number, task(1)


@pytest.fixture
def runner():
    return InlineRunner()


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """Two different small scans."""
    folder = tmp_path_factory.mktemp("phantoms")
    for seed in range(2):
        scan, _ = synthetic_abdomen(seed=seed, spacing_mm=(2.5, 2.5, 8))
        nibabel.Nifti1Image(scan.array, scan.affine).to_filename(folder / f"{seed}.nii.gz")
    return sorted(folder.iterdir())


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def add_scan(root, phantoms):
    def add(name, seed=0):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(phantoms[seed], root / name)

    return add


@pytest.fixture
def batch(root, out, runner):
    """Run a batch and give its rows by input; `runner.count` is then the number of scans that it tried."""

    def run(*, root=root, out=out, model=None, formats=("nifti",), on=runner, **options):
        runner.count = 0
        recipe = Recipe.checked(method="waterflow", model=model, options=Options(formats=formats, **options))
        return {row.input: row for row in run_batch(root, out, recipe, on).rows}

    return run
