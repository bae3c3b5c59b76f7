"""What the page says, and how large it may be."""

import io
import re
from dataclasses import replace
from pathlib import Path

import jinja2
import nibabel
import numpy as np
import pytest
from PIL import Image

import liverflow
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.imaging.volume import DicomFrame, Source, Volume
from liverflow.results.result import Review
from liverflow.segmentation.findings import Finding
from liverflow.writers.report import pages
from liverflow.writers.report.advice import ADVICE, advice_for
from liverflow.writers.report.document import render_report, thumbnail
from liverflow.writers.report.notices import findings_of
from liverflow.writers.report.shares import divisions, rounded_shares
from liverflow.writers.report.view import View
from liverflow.writers.report.viewer import greys
from tests.results import result_of


def words(page):
    text = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page.decode(), flags=re.S)
    return " ".join(text.replace("&nbsp;", " ").split())


def test_it_states_what_was_measured_and_how(segmented):
    text = words(render_report(segmented()))
    for expected in ("Liver volume 525 mL", "t1 vibe", "series 7", "0badc0de", liverflow.__version__):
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


def test_noise_with_noisy_labels_stays_under_three_megabytes():
    random = np.random.default_rng(0)
    scan = Volume(random.integers(0, 255, (256, 256, 110), np.uint8), np.diag([1.5, 1.5, 3, 1]))
    result = liverflow.measure(scan, random.integers(0, 3, scan.shape, np.uint8), reviewed_by="x")
    assert 1e6 < len(render_report(result)) < 3e6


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

    assert lengthened("ok").indices[2] == range(94, 140)
    assert lengthened("doubtful").indices[2] == range(140)


def test_thinning_keeps_positions_and_slice_numbers(segmented):
    view = View.of(segmented(reorder=((0, 1, 2), (1,))))
    thin = view.thinned(100_000)
    assert thin.image.array.size <= 100_000
    assert [thin.slice_name(1, index) for index in (0, 1)] == ["row 120", "row 117"]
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
    assert "Seen. Motion may have blurred" in text and "thinner slices" not in text


def test_every_documented_check_has_advice():
    manual = Path(__file__).parents[2].joinpath("docs/reference/checks.md").read_text()
    codes = set(re.findall(r"^\| `(\w+)` \|", manual, re.M)) - {"ok", "partial", "doubtful"}
    assert len(codes) > 8 and codes <= ADVICE.keys()


def test_advice_fits_the_input(segmented):
    nifti = segmented().scan
    dicom = Volume(nifti.array, nifti.affine, Source(dicom_frames=(DicomFrame(None),)))
    picture = Volume(nifti.array[..., :1], nifti.affine, Source(is_picture=True))
    for code in ADVICE:
        for scan in (nifti, picture):
            assert "of the study" not in advice_for(code, scan), code
        assert "original DICOM" not in advice_for(code, dicom), code
        assert "liverflow review" not in advice_for(code, dicom, in_review=True), code
    assert "another series of the study" in advice_for("cut_off", dicom)
    for code in ("no_liver", "cut_off", "uncertainty", "roughness", "implausible_size", "unconfirmed"):
        assert not re.search("[Ss]croll|coronal|scale bar|every slice", advice_for(code, picture)), code


def test_two_findings_at_one_place_are_one(segmented):
    findings = (
        Finding("tissue_left_out", "Left out.", (70, 40, 30)),
        Finding("tissue_taken_in", "Taken in.", (-70, 40, -30)),
        Finding("part_missing", "Missing.", (80, 50, 35)),
    )
    text = words(render_report(segmented("doubtful", findings=findings)))
    assert "Left out. Missing. See slice 27 If that is liver" in text and text.count("If that is liver") == 1
    assert "Taken in. See slice 15" in text


def test_a_finding_that_all_segments_share_is_theirs_once(planned):
    doubt = Finding("looks_resected", "Odd shape.")
    segments = [region.doubted(doubt) for region in planned.found if region.structure.group == "segments"]
    assert [title for title, each in findings_of(planned.with_regions(*segments)) if each == doubt] == [
        "Segments"
    ]


def test_shares_are_of_the_functional_liver_and_add_up(planned):
    page = render_report(planned).decode()
    groups = re.findall(r'<table class="division">.*?</table>|<section class="cut".*?</table>', page, re.S)
    shares = [[float(share) for share in re.findall(r'class="share">([\d.]+)', group)] for group in groups]
    assert sorted(map(len, shares)) == [2] * 7 + [8]
    assert [round(sum(each), 6) for each in shares] == [100] * 8
    lobe = re.search(r'Right lobe.*?class="share">([\d.]+)', page, re.S)
    assert float(lobe[1]) == shares[0][1] == round(100 - planned.resection.remnant_percent.value, 1)
    assert planned.resection.remnant_lesion_ml > 1


def test_rounded_shares_add_up_whatever_they_are():
    for percents in 100 * np.random.default_rng(0).dirichlet(np.ones(8), 200):
        shares = rounded_shares(percents)
        assert sum(shares) == pytest.approx(100) and shares == pytest.approx(percents, abs=0.1)


def test_parts_that_leave_some_liver_over_say_so(segmented):
    plain = segmented()
    labels = plain.mask * np.digitize(np.arange(100), (0, 68, 78))[:, None, None]
    result = liverflow.measure(
        plain.scan, labels, roles={1: "liver", 2: "segment_2", 3: "segment_3"}, reviewed_by="x"
    )
    (division,) = divisions(result)
    assert [part.title for part in division.parts] == ["Segment II", "Segment III", "The rest of the liver"]
    assert division.total_percent == pytest.approx(100)


def test_it_says_who_did_what_and_a_rejection_leaves_no_figure(tmp_path):
    scan, _ = synthetic_abdomen(spacing_mm=(3, 3, 6))
    nibabel.save(nibabel.Nifti1Image(scan.array, scan.affine), tmp_path / "scan.nii")
    liverflow.segment(tmp_path / "scan.nii", resect="left-lateral").save(tmp_path / "out")
    liverflow.accept(tmp_path / "out", by="Dr A", note="Fine.")
    liverflow.reject(tmp_path / "out", by="Dr B", note="The dome is <missing>.")
    text = words((tmp_path / "out/report.html").read_bytes())
    assert re.search(
        r"Who did what .* Segmented the scan\..* Dr A Accepted\. Fine\. .* Dr B Rejected\.", text
    )
    assert "Note by Dr B : The dome is &lt;missing&gt;." in text and "Accepted by" not in text
    assert "Left lateral sectionectomy: no remnant is given" in text and not re.search(r"\d mL|\.\d %", text)


def test_the_interval_the_verdict_and_the_way_back_are_shown(segmented):
    plain = segmented(review=Review("accepted", "Dr Who", "2030-01-02T03:04:05+00:00", ""))
    page = render_report(
        plain.with_regions(replace(plain.liver, volume_factors=(0.9, 1.2))), index_href="../i.html"
    )
    assert "interval 472 to 630 mL" in words(page) and "Accepted by Dr Who , 2030-01-02" in words(page)
    assert b'href="../i.html"' in page and b"All scans" not in render_report(plain)
