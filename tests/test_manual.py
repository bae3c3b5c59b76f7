"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from benchmarks.pictures import largest_slice
from liverflow.cli.program import main, parse
from liverflow.phantom import synthetic_abdomen
from tests.dicom_builder import write_series

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(code):
    lines = re.findall(r"(?:^|^\$ |&& )liverflow (.*?)&?$", code, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """The files that the examples speak of."""
    folder = tmp_path_factory.mktemp("manual")

    def save(array, affine, *names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(array.astype(np.uint16), affine), folder / name)

    for seed in range(3):
        scan, liver = synthetic_abdomen(seed=seed)
        save(scan.array, scan.affine, f"labelled/images/{seed}.nii")
        save(liver, scan.affine, f"labelled/labels/{seed}.nii")
    save(scan.array, scan.affine, "scan.nii.gz", "scans/scan.nii.gz")
    save(liver, scan.affine, "reference.nii.gz", "corrected.nii.gz", "labels/scan.nii.gz")
    Image.fromarray(largest_slice(scan, liver)[0]).save(folder / "slice.png")
    write_series(folder / "study", scan.array.astype(np.uint16), scan.affine)
    assert main(["segment", str(folder / "scan.nii.gz"), "-o", str(folder / "result")]) == 0
    assert main(["batch", str(folder / "scans"), "-o", str(folder / "results"), "--jobs", "1"]) == 0
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_work(page, readers_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "work"))
    if page.name != "evaluation.md":
        shutil.rmtree("results")
    namespace = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, namespace)
        for words in commands(code):
            assert main(words) == 0 if language == "sh" else callable(parse(words).run), words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}
