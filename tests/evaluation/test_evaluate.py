"""`liverflow evaluate` on files and folders."""

import csv
import json
import re
from itertools import permutations, product
from pathlib import Path

import nibabel
import numpy as np
import pytest

from liverflow.cli import main
from liverflow.evaluation.charts import bland_altman, dice_spread
from liverflow.evaluation.folders import compare_folders
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.pipeline import Options, measure_to_folder
from tests.results import save
from tests.writers.shapes import AXIAL, OBLIQUE, contents, lopsided, placed, plain_scan, segmented

MASK = lopsided()
KEYS = ["dice", "precision", "accuracy", "ravd_percent", "assd_mm", "mssd_mm", "hd95_mm", "chaos_score"]


def write(path, labels=MASK, affine=AXIAL):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.asarray(labels, np.float32), affine), path)
    return path


def trimmed(columns):
    mask = MASK.copy()
    mask[: 3 + columns] = False
    return mask


@pytest.fixture
def evaluate(capsys):
    def run(*words):
        assert main(["evaluate", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def refusal(capsys):
    def run(*words):
        assert main(["evaluate", *map(str, words)]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


@pytest.fixture
def folders(tmp_path):
    for name, columns in {"a": 1, "site/b": 6, "=<img src=x>": 0, "d": 3}.items():
        write(tmp_path / "predictions" / f"{name}.nii", trimmed(columns))
        write(tmp_path / "references" / f"{name}.nii.gz")
    return tmp_path / "predictions", tmp_path / "references"


def test_the_chaos_organisers_figures(data, evaluate):
    scores = evaluate(
        data / "chaos-metrics" / "prediction.nii.gz", data / "chaos-metrics" / "reference.nii.gz"
    )
    assert list(scores) == KEYS
    figures = [round(scores[key], 3) for key in ("dice", "ravd_percent", "assd_mm", "mssd_mm")]
    assert figures == [0.978, 0.665, 0.734, 14]


def test_any_axis_order_gives_the_same_scores(tmp_path, evaluate):
    reference = write(tmp_path / "reference.nii", affine=OBLIQUE)
    image = nibabel.load(write(tmp_path / "prediction.nii", trimmed(2), OBLIQUE))
    expected = evaluate(tmp_path / "prediction.nii", reference)
    assert expected["dice"] == pytest.approx(2 * trimmed(2).sum() / (trimmed(2).sum() + MASK.sum()))
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        nibabel.save(image.as_reoriented(np.column_stack([order, signs])), tmp_path / "turned.nii")
        assert evaluate(tmp_path / "turned.nii", reference) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "affine"),
    [
        (MASK[1:], AXIAL),
        (MASK, AXIAL @ placed(np.eye(3), (0.5, 0, 0))),
        (MASK, AXIAL @ np.diag([1, 1, 1.1, 1])),
        (MASK, AXIAL @ np.diag([-1, 1, 1, 1])),
        (MASK, OBLIQUE),
    ],
    ids=["shape", "shift", "spacing", "mirror", "tilt"],
)
def test_another_grid_is_refused(tmp_path, refusal, labels, affine):
    assert "another grid" in refusal(write(tmp_path / "a.nii", labels, affine), write(tmp_path / "b.nii"))


def test_the_label_picks_the_liver_and_a_plain_prediction_needs_none(tmp_path, evaluate, refusal):
    organs = write(tmp_path / "organs.nii", np.where(MASK, 6, 2))
    for prediction in (organs, write(tmp_path / "1.nii"), write(tmp_path / "255.nii", MASK * 255)):
        assert evaluate(prediction, organs, "--label", 6)["dice"] == 1
    assert evaluate(tmp_path / "1.nii", organs, "--label", 2)["dice"] == 0
    assert "no voxel has label 1 (found 2, 6)" in refusal(organs, organs)


def test_empty_masks_give_valid_json(tmp_path, evaluate):
    empty, mask = write(tmp_path / "empty.nii", MASK * 0), write(tmp_path / "mask.nii")
    assert [evaluate(*pair)["assd_mm"] for pair in product((empty, mask), repeat=2)] == [0, None, None, 0]


def test_what_is_no_mask_is_refused(tmp_path, refusal, folders):
    mask = write(tmp_path / "mask.nii")
    (tmp_path / "text.nii").write_text("hello")
    (tmp_path / "nothing").mkdir()
    assert "whole numbers" in refusal(write(tmp_path / "chances.nii", MASK * 0.9), mask)
    assert "text.nii" in refusal(tmp_path / "text.nii", mask)
    assert "absent.nii" in refusal(mask, tmp_path / "absent.nii")
    assert "two masks or two folders" in refusal(mask, folders[1])
    assert "holds no mask" in refusal(tmp_path / "nothing", folders[1])
    assert "no name in common" in refusal(folders[0] / "site", folders[1])


def test_folders_give_the_worst_cases_first(folders, evaluate, capsys):
    result = evaluate(*folders)
    assert [case["case"] for case in result["cases"]] == ["site/b", "d", "a", "=<img src=x>"]
    expected = [2 * trimmed(n).sum() / (trimmed(n).sum() + MASK.sum()) for n in (6, 3, 1, 0)]
    assert [case["dice"] for case in result["cases"]] == pytest.approx(expected)
    assert result["summary"]["dice"]["sd"] == pytest.approx(np.std(expected, ddof=1))
    main(["evaluate", *map(str, folders)])
    table = capsys.readouterr().out
    assert table.splitlines()[1].startswith("site/b")
    assert re.search(rf"Mean +{np.mean(expected):.3f}", table)


def test_masks_without_a_partner_are_named(folders, evaluate, capsys):
    (folders[0] / "a.nii").rename(folders[0] / "z.nii")
    result = evaluate(*folders)
    assert (result["without_prediction"], result["without_reference"]) == (["a"], ["z"])
    main(["evaluate", *map(str, folders)])
    assert (
        f"as Dice 0, the mean Dice is {result['summary']['dice']['mean'] * 3 / 4:.3f}"
        in capsys.readouterr().out
    )


def test_the_page_lists_each_mask_without_a_partner(folders, evaluate, tmp_path):
    (folders[0] / "a.nii").rename(folders[0] / "y, z.nii")
    evaluate(*folders, "-o", tmp_path / "out")
    lists = (tmp_path / "out/evaluation.html").read_text(encoding="utf-8").split("<details")[1:]
    assert "No prediction for 1" in lists[0] and "<li><bdi>a</bdi></li>" in lists[0]
    assert "No reference for 1" in lists[1] and "<li><bdi>y, z</bdi></li>" in lists[1]


def test_every_bad_pair_is_named(folders, refusal):
    write(folders[0] / "a.nii", MASK[1:])
    write(folders[0] / "d.nii.gz")
    assert re.search(r"2 of 4 .*a\.nii: on another grid.*d\.nii\.gz: more than one", refusal(*folders))


def test_result_folders_are_matched_by_their_name_or_their_scan(tmp_path, evaluate):
    results = {
        "a": ("elsewhere/scan.nii", "ok"),
        "site-b-0123abcd": ("site/b.nii.gz", "doubtful"),
        "third": ("/data/imagesTr/c_0000.nii.gz", "no_liver"),
        "d": ("d.nii", "ok"),
    }
    for name, (scan, status) in results.items():
        save(
            segmented(plain_scan(path=Path(scan), name=scan), status=status),
            tmp_path / "out" / name,
            formats=["nifti"],
        )
    write(tmp_path / "out" / "d" / "liver.nii.gz", trimmed(1))
    for name in ("a", "site/b", "c", "d"):
        write(tmp_path / "labels" / f"{name}.nii", MASK * 6)
    result = evaluate(tmp_path / "out", tmp_path / "labels", "--label", 6, "-o", tmp_path / "out")
    assert [(case["case"], case["status"], round(case["dice"])) for case in result["cases"]] == [
        ("c", "no_liver", 0),
        ("d", "edited", 1),
        ("a", "ok", 1),
        ("site/b", "doubtful", 1),
    ]
    assert (result["summary"]["dice"]["count"], result["summary"]["assd_mm"]["count"]) == (4, 3)
    assert evaluate(tmp_path / "out" / "a", tmp_path / "labels" / "a.nii", "--label", 6)["dice"] == 1
    assert (
        evaluate(tmp_path / "out", tmp_path / "out", "-o", tmp_path / "out")["summary"]["dice"]["least"] == 1
    )


def test_names_stay_text_in_the_table_and_the_page(tmp_path, folders, evaluate):
    result = evaluate(*folders, "-o", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out" / "scores.csv").read_text().splitlines()))
    assert [row["case"] for row in rows] == ["site/b", "d", "a", "'=<img src=x>"]
    assert float(rows[0]["dice"]) == result["cases"][0]["dice"]
    page = (tmp_path / "out" / "evaluation.html").read_text(encoding="utf-8")
    assert "<img src=x>" not in page
    assert "=&lt;img src=x&gt;" in page
    assert page.count("<circle") == 2 * 4


def test_the_charts_put_each_case_and_limit_at_its_value(folders):
    evaluation = compare_folders(*folders)
    volumes = np.array([trimmed(n).sum() for n in (6, 3, 1, 0)]) * 0.012
    errors = volumes - MASK.sum() * 0.012

    def values(axis, marks, index):
        return [axis.low + mark[index] * (axis.high - axis.low) for mark in marks]

    chart = bland_altman(evaluation)
    assert values(chart.x, chart.dots, 0) == pytest.approx(volumes - errors / 2)
    assert values(chart.y, chart.dots, 1) == pytest.approx(errors)
    limits = errors.mean() + np.array([0, 1.96, -1.96]) * errors.std(ddof=1)
    assert values(chart.y, chart.levels, 0) == pytest.approx(limits)
    chart = dice_spread(evaluation)
    assert values(chart.x, chart.dots, 0) == pytest.approx(
        [c.scores.dice for c in evaluation.cases], abs=0.01
    )


@pytest.mark.parametrize("name", ["scores.csv", "evaluation.html"])
def test_its_own_outputs_are_replaced_and_edited_ones_are_not(tmp_path, folders, evaluate, refusal, name):
    out = tmp_path / "out"
    evaluate(folders[0] / "a.nii", folders[1] / "a.nii.gz", "-o", out)
    evaluate(*folders, "-o", out)
    (out / name).write_bytes((out / name).read_bytes() + b"my note")
    before = contents(out)
    assert name in refusal(*folders, "-o", out)
    assert contents(out) == before


def test_a_users_label_that_is_no_liver_is_not_scored(tmp_path, evaluate):
    scan, liver = synthetic_abdomen(spacing_mm=(4, 4, 9))
    labels = liver.astype(np.uint8)
    labels[:5, :5, :5] = 4
    mask = write(tmp_path / "out/liver.nii.gz", labels, scan.affine)
    options = Options(formats=("nifti",), roles={4: "spleen"}, reviewed_by="a reader")
    measure_to_folder(scan, mask, mask.parent, options)
    assert evaluate(mask.parent, write(tmp_path / "true.nii", liver, scan.affine))["dice"] == 1


def test_a_correction_in_another_format_is_what_is_scored(tmp_path, evaluate):
    for name, mask in (("out", MASK), ("corrected", trimmed(2))):
        save(segmented(plain_scan(), mask), tmp_path / name, formats=["nifti", "segnrrd"])
    (tmp_path / "corrected/liver.seg.nrrd").replace(tmp_path / "out/liver.seg.nrrd")
    assert evaluate(tmp_path / "out", tmp_path / "corrected")["dice"] == 1
