"""What the page says, and how large it may be."""

import io
import re
from dataclasses import replace
from pathlib import Path

import jinja2
import numpy as np
import pytest
from PIL import Image

import liverflow
from liverflow.imaging.volume import Source, Volume
from liverflow.results.result import Review
from liverflow.segmentation.findings import Finding
from liverflow.writers.report import pages
from liverflow.writers.report.advice import ADVICE
from liverflow.writers.report.document import render_report, thumbnail
from liverflow.writers.report.figures import stage_figures
from liverflow.writers.report.view import View
from liverflow.writers.report.viewer import greys
from tests.results import result_of


def words(page):
    text = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page.decode(), flags=re.S)
    return " ".join(text.replace("&nbsp;", " ").split())


def test_it_states_what_was_measured_and_how(segmented):
    text = words(render_report(segmented()))
    for expected in ("Liver volume 525 mL", "t1 vibe", "stack 7", "0badc0de", liverflow.__version__):
        assert expected in text
    assert "without the vena cava and the gallbladder" in text
    assert "Not a medical device" in text


@pytest.mark.parametrize(
    ("status", "headline", "volumes"),
    [
        ("partial", "No whole-liver volume", {"imaged measures 525 mL", "Imaged part 525 mL"}),
        ("doubtful", "Do not rely on this outline", set()),
        ("no_liver", "No liver was found", set()),
    ],
)
def test_only_an_ok_result_shows_a_liver_volume(segmented, status, headline, volumes):
    text = words(render_report(segmented(status)))
    assert headline in text
    assert set(re.findall(r"\w+ \w+ \d+ mL", text)) == volumes
    assert "Surface area" not in text


def test_the_patient_is_named_only_on_request(segmented):
    for identify in (False, True):
        page = render_report(segmented(), identify=identify)
        assert (b"ID-4711" in page) == (b"20240102" in page) == identify


def test_a_file_name_that_is_not_text_is_shown(segmented):
    assert "caf?.nii" in words(render_report(segmented(source=Source(Path("caf\udce9.nii")))))


def test_noise_with_noisy_labels_stays_under_five_megabytes():
    random = np.random.default_rng(0)
    scan = Volume(random.integers(0, 255, (256, 256, 110), np.uint8), np.diag([1.5, 1.5, 3, 1]))
    result = liverflow.measure(scan, random.integers(0, 3, scan.shape, np.uint8), reviewed_by="x")
    assert 2e6 < len(render_report(result)) < 5e6


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 500, 2)])
@pytest.mark.parametrize("status", ["doubtful", "no_liver"])
def test_a_constant_sliver_still_gets_a_page(segmented, shape, status):
    mask = np.zeros(shape, bool)
    mask[0, 0, 0] = status != "no_liver"
    result = result_of(Volume(np.zeros(shape, np.float32), np.eye(4)), mask, status)
    assert b"NaN" not in render_report(result)


def test_a_long_scan_is_cut_to_the_liver_only_if_that_is_trusted(segmented):
    def lengthened(status):
        result, more = segmented(status), [(0, 0), (0, 0), (100, 0)]
        scan = result.scan.with_array(np.pad(result.scan.array, more, mode="edge"))
        return View.of(result_of(scan, np.pad(result.mask, more), status))

    assert lengthened("ok").numbers[2] == range(95, 141)
    assert lengthened("doubtful").numbers[2] == range(1, 141)


def test_thinning_keeps_positions_and_slice_numbers(segmented):
    view = View.of(segmented(reorder=((0, 1, 2), (1,))))
    thin = view.thinned(100_000)
    assert thin.image.array.size <= 100_000
    assert list(thin.numbers[1][:2]) == [120, 117]
    liver = thin.layers["liver"]
    centre = thin.image.affine @ [*np.argwhere(liver.labels).mean(axis=0) + liver.start, 1]
    assert centre[:3] == pytest.approx([70, 40, 30], abs=0.5)


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<u2"])
def test_whole_numbers_get_the_greys_that_floats_get(segmented, dtype):
    result = segmented()
    voxels = np.random.default_rng(0).integers(-300 * ("i" in dtype), 900, result.scan.shape)
    views = [View.of(result_of(result.scan.with_array(voxels.astype(t)), result.mask)) for t in (dtype, "f4")]
    assert np.array_equal(*(greys(view, slice(None)) for view in views))


def test_compiled_templates_that_cannot_be_kept_are_compiled_again(tmp_path):
    (tmp_path / "__pycache__").write_text("in the way")
    cache = pages._Compiled(tmp_path)
    environment = jinja2.Environment(loader=jinja2.DictLoader({"a": "{{ 1 + 1 }}"}), bytecode_cache=cache)
    assert environment.get_template("a").render() == "2"


def test_the_thumbnail_is_in_true_proportions_with_the_right_side_on_the_left(segmented):
    pixels = np.asarray(Image.open(io.BytesIO(thumbnail(segmented())))).astype(int)
    assert pixels.shape == (200, 400, 3)
    for half, centre in zip(np.hsplit(pixels[..., 0] - pixels[..., 2] > 100, 2), (73, 80), strict=True):
        assert np.argwhere(half).mean(axis=0) == pytest.approx([centre, 53], abs=2)


def test_the_thumbnail_shows_a_fault_that_is_off_the_largest_slice(segmented):
    plain = segmented()
    mask = plain.mask.copy()
    mask[10:25, 20:40, 2:8] = True  # a leak, low on the patient's left

    def drawn(*findings):
        picture = Image.open(
            io.BytesIO(thumbnail(result_of(plain.scan, mask, "doubtful", findings=findings)))
        )
        coloured = np.ptp(np.asarray(picture)[110:], axis=2) > 100
        return [bool(half[:, 130:].any()) for half in np.hsplit(coloured, 2)]

    assert drawn() == [False, True]
    assert drawn(Finding("a", "A leak.", (-97, -60, -75))) == [True, True]


def test_each_finding_has_the_advice_for_its_cause(segmented):
    text = words(render_report(segmented("doubtful", findings=(Finding("ghosting", "Seen."),))))
    assert "Seen. Motion has laid copies" in text and "thinner slices" not in text


def test_every_documented_check_has_advice():
    manual = Path(__file__).parents[2].joinpath("docs/checks.md").read_text()
    codes = set(re.findall(r"^\| `(\w+)` \|", manual, re.M)) - {"ok", "partial", "doubtful"}
    assert len(codes) > 8 and codes <= ADVICE.keys()


def test_every_stage_of_the_water_flow_is_explained(data):
    result = liverflow.segment(data / "chaos-t2/images/01.nii.gz", method="waterflow")
    assert all(figure.explanation for figure in stage_figures(result.stages()))


def test_the_interval_the_verdict_and_the_way_back_are_shown(segmented):
    plain = segmented(review=Review("accepted", "Dr Who", "2030-01-02T03:04:05+00:00", ""))
    page = render_report(
        plain.with_regions(replace(plain.liver, volume_factors=(0.9, 1.2))), index_href="../i.html"
    )
    assert "interval 472 to 630 mL" in words(page) and "Accepted by Dr Who , 2030-01-02" in words(page)
    assert b'href="../i.html"' in page and b"All scans" not in render_report(plain)
