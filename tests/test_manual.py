"""The manual's examples work, and what it names exists."""

import json
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import nibabel
import numpy as np
import pytest
from PIL import Image

import liverflow
from benchmarks.manual.transcripts import NUMBER, paired, printed_by, transcripts
from benchmarks.network.pictures import largest_slice
from liverflow.cli.program import COMMANDS, main, parse
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.writers.report.advice import ADVICE
from testbed.dicom_builder import write_series

ROOT = Path(__file__).parent.parent
GUIDES_AND_REFERENCE = sorted([*ROOT.glob("docs/guide/*.md"), *ROOT.glob("docs/reference/*.md")])
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/*/*.md")),
]
MOST_WORDS = 15_000


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, dedent(code)) for language, code in found]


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
    save(liver, "reference.nii.gz", "labels/scan.nii.gz")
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
            if language == "sh" and not needs_a_peer:
                assert main(words) == 0, words
            else:
                assert callable(parse(words).run), words


def is_close(shown, printed):
    """Processors differ by a few voxels, which may also tip the last digit."""
    last_digit = 10 ** -len(shown.partition(".")[2])
    return float(printed) == pytest.approx(float(shown), rel=0.01, abs=2.5 * last_digit)


@pytest.mark.parametrize("page", [page for page in PAGES if transcripts(page)], ids=name_of)
def test_commands_print_what_it_shows(page, data, tmp_path):
    """`python -m benchmarks.manual.transcripts DATA` brings the figures up to date."""
    for words, shown in transcripts(page):
        for old, new in paired(shown, printed_by(words, data, tmp_path)):
            assert all(map(is_close, NUMBER.findall(old), NUMBER.findall(new))), (old, new)


def test_output_that_differs_is_noticed():
    printed = ["ok: 1575 mL", "series: 17", "saved"]
    assert paired(["ok: 1570 mL", "..."], printed) == [("ok: 1570 mL", "ok: 1575 mL")]
    for shown in (["ok: 1575 mL", "saved"], ["...", "stack: 17", "..."]):
        with pytest.raises(ValueError, match="the manual shows"):
            paired(shown, printed)
    assert is_close("1570", "1575") and not is_close("1540", "1575") and not is_close("4.1", "4.5")


def test_guides_and_reference_stay_short():
    assert sum(len(page.read_text().split()) for page in GUIDES_AND_REFERENCE) < MOST_WORDS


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
    documented = {
        option for page in GUIDES_AND_REFERENCE for option in re.findall(r"--[a-z-]+", page.read_text())
    }
    assert options and options <= documented


def test_every_finding_is_in_the_manual():
    documented = {word for page in GUIDES_AND_REFERENCE for word in re.findall(r"`(\w+)`", page.read_text())}
    assert ADVICE.keys() - documented == set()


def test_the_changelog_has_this_version():
    assert f"\n## {liverflow.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
