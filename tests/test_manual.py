"""The manual's examples work, and what it names exists."""

import json
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

import liverflow
from benchmarks.network.pictures import largest_slice
from liverflow.cli.program import COMMANDS, main, parse
from liverflow.imaging.phantom import synthetic_abdomen
from testbed.dicom_builder import write_series

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(code):
    lines = re.findall(r"(?:^|^\$ |&& )liverflow (.*?)&?$", code, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """The files that the examples speak of."""
    folder = tmp_path_factory.mktemp("manual")

    def save(array, *names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(array.astype(np.uint16), scan.affine), folder / name)

    for seed in (0, 1, 3):
        scan, liver = synthetic_abdomen(seed=seed)
        save(scan.array, f"labelled/images/{seed}.nii")
        save(liver, f"labelled/labels/{seed}.nii")
    save(scan.array, "scan.nii.gz", "scans/scan.nii.gz", "P01/t1.nii.gz")
    save(scan.array, "dataset/sub-01/anat/sub-01_T2w.nii.gz")
    (folder / "dataset/dataset_description.json").write_text(json.dumps({"BIDSVersion": "1.10.0"}))
    save(liver, "reference.nii.gz", "corrected.nii.gz", "labels/scan.nii.gz")
    relative = scan.array / np.median(scan.array[liver])
    save(12 * relative, "pdff.nii.gz", "P01/pdff.nii.gz")
    save(50 * relative, "r2star.nii.gz")
    offsets = np.moveaxis(np.indices(liver.shape), 0, -1) - np.argwhere(liver).mean(axis=0)
    offsets_mm = offsets @ scan.affine[:3, :3].T
    save(liver * (1 + (np.linalg.norm(offsets_mm, axis=-1) < 20)), "with-lesion.nii.gz")
    save(liver * (1 + (offsets_mm[..., 0] < -20)), "with-remnant.nii.gz")
    Image.fromarray(largest_slice(scan, liver)[0]).save(folder / "slice.png")
    write_series(folder / "study", scan.array.astype(np.uint16), scan.affine, SeriesNumber=12)
    shutil.copytree(folder / "study", folder / "P01/week-12")
    assert main(["segment", str(folder / "scan.nii.gz"), "-o", str(folder / "result")]) == 0
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_examples_work(page, readers_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "work"))
    monkeypatch.setattr("liverflow.training.runs.FINE_TUNING_STEPS", 2)
    namespace = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, namespace)
        if language == "csv":
            Path("study.csv").write_text(code)
        for words in commands(code):
            needs_a_peer = words[0] in ("app", "review", "listen") or "--scheduler" in words
            if language in ("sh", "console") and not needs_a_peer:
                assert main(words) == 0, words
            else:
                assert callable(parse(words).run), words


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for linked, anchor in links(page):
        assert linked.exists(), linked
        if anchor:
            prose = re.sub(r"^```.*?^```", "", linked.read_text(), flags=re.DOTALL | re.MULTILINE)
            headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {linked for linked, _ in links(PAGES[0])}


def test_the_benchmarks_recipes_and_tests_that_it_names_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    modules = set(re.findall(r"(?:python -m |`)((?:benchmarks|recipes|tests)(?:\.\w+)+)", text))
    files = set(re.findall(r"\b(?:benchmarks|recipes|tests)/[\w/.]*\w", text))
    assert modules and files
    assert [name for name in modules if not find_spec(name)] == []
    assert [name for name in files if not (ROOT / name).exists()] == []


def test_the_pages_that_the_code_names_exist():
    code = [path for folder in ("src", "benchmarks", "recipes") for path in (ROOT / folder).rglob("*.py")]
    named = {name for path in code for name in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named and named <= set(map(name_of, PAGES))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        parse([command, "--help"])
    options = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    documented = {option for page in PAGES[2:] for option in re.findall(r"--[a-z-]+", page.read_text())}
    assert options and options <= documented


def test_the_changelog_has_this_version():
    assert f"\n## {liverflow.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
