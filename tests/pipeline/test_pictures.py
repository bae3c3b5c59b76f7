"""Single slices, from reading to batches, scores and training."""

import csv
import json
import struct
import zlib

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image

import liverflow
from benchmarks.network.pictures import as_picture, largest_slice
from liverflow.cli.program import main
from liverflow.errors import InputError
from liverflow.evaluation import dice
from liverflow.imaging.grid import crop, to_ras
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.store.folder import ResultFolder
from testbed.dicom_builder import write_series
from tests.reviewers import correct, judge

NUMBERED = np.arange(600, dtype=np.uint16).reshape(20, 30)


@pytest.fixture(scope="module")
def segmenter():
    return liverflow.Segmenter(threads=1)


@pytest.fixture(scope="module")
def real(data):
    scan, labels = (
        liverflow.readers.read_image(data / "chaos-t2" / part / "34.nii.gz") for part in ("images", "labels")
    )
    return scan, labels.array == 1


@pytest.fixture(scope="module")
def picture(real):
    return largest_slice(*real)


def saved(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def run(*words):
    return main(list(map(str, words)))


def record(folder):
    return json.loads((folder / "result.json").read_text())


def png_of_16_bit_colour(path, grey):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in grey)
    header = b"IHDR" + struct.pack(">IIBBBBB", *grey.shape[::-1], 16, 2, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, b"IDAT" + zlib.compress(rows), b"IEND")))
    )


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.png", saved),
        ("a.TIF", saved),
        ("a.png", png_of_16_bit_colour),
        ("a.tiff", lambda path, grey: tifffile.imwrite(path, grey, byteorder=">")),
        ("a.tiff", lambda path, grey: tifffile.imwrite(path, np.dstack([grey] * 3))),
        ("a.tiff", lambda path, grey: tifffile.imwrite(path, np.dstack([grey] * 3), compression="zlib")),
    ],
)
def test_all_16_bits_are_read(tmp_path, name, write):
    write(tmp_path / name, NUMBERED)
    assert np.array_equal(liverflow.read(tmp_path / name).array[..., 0], NUMBERED)


def test_a_picture_lies_as_a_radiologist_sees_it():
    ras = to_ras(liverflow.read(NUMBERED)).array
    assert ras[-1, -1, 0] == NUMBERED[0, 0]  # the patient's right and front are at the top left
    assert ras[0, -1, 0] == NUMBERED[0, -1]


def test_bad_pictures_are_refused_in_a_line(tmp_path):
    (tmp_path / "cut.png").write_bytes(saved(tmp_path / "whole.png", NUMBERED).read_bytes()[:60])
    saved(tmp_path / "pages.tif", NUMBERED, save_all=True, append_images=[Image.fromarray(NUMBERED)])
    for name, cause in (("cut.png", "damaged or not a picture"), ("pages.tif", "several pictures")):
        with pytest.raises(InputError, match=cause):
            liverflow.read(tmp_path / name)


@pytest.mark.parametrize("method", ["network", "waterflow"])
def test_a_picture_gives_a_mask_and_a_report_but_no_volume(picture, tmp_path, method):
    output = tmp_path / "out"
    code = run("segment", saved(tmp_path / "a.png", picture[0]), "-o", output, "--method", method)
    findings = [finding["code"] for finding in record(output)["findings"]]
    assert (code, findings) in ((0, []), (3, ["disagreement"]))
    assert sorted(record(output)["files"]) == ["liver.png", "report.html"]
    assert dice(np.asarray(Image.open(output / "liver.png")) == 255, picture[1]) > 0.92
    assert [record(output)[key] for key in ("volume_ml", "imaged_volume_ml", "area_cm2")] == [None] * 3
    assert " mL" not in (output / "report.html").read_text()


def test_a_reviewer_corrects_a_picture_and_sees_no_volume(picture, tmp_path):
    assert run("segment", saved(tmp_path / "a.png", picture[0]), "-o", tmp_path / "out", "--pixel-mm", 2) == 0
    folder = ResultFolder(tmp_path / "out")
    masks = {"liver": picture[1][..., None].astype(np.uint8)}
    correct(folder, masks)
    judge(folder, "accepted")
    assert np.array_equal(np.asarray(Image.open(tmp_path / "out/liver.png")) == 255, picture[1])
    figures = [record(tmp_path / "out")[key] for key in ("status", "volume_ml", "area_cm2")]
    assert figures == ["ok", None, pytest.approx(picture[1].sum() * 0.04)]


@pytest.mark.parametrize("width", [96, 1500])
def test_the_size_and_a_white_margin_do_not_matter(segmenter, picture, width):
    grey, liver = (np.asarray(Image.fromarray(each).resize((width, width))) for each in picture)
    result = segmenter.segment(np.pad(grey, width // 8, constant_values=255))
    assert dice(result.mask, np.pad(liver, width // 8)) > 0.92


def test_one_dicom_image_and_a_picture_with_its_pixel_size_give_the_same_area(segmenter, real, tmp_path):
    scan, liver = real
    index = int(liver.sum(axis=(0, 1)).argmax()) + 1  # the largest is just over one limit as a picture
    one = crop(scan, np.s_[0:, 0:, index : index + 1])
    write_series(tmp_path / "one", one.array.astype(np.uint16), one.affine)
    result = segmenter.segment(tmp_path / "one")
    result.save(tmp_path / "out")
    assert dice(np.asarray(Image.open(tmp_path / "out/liver.png")), liver[..., index].T) > 0.92
    true_cm2 = liver[..., index].sum() * scan.spacing_mm[0] ** 2 / 100
    assert (result.volume_ml, result.area_cm2) == (None, pytest.approx(true_cm2, rel=0.08))
    picture = as_picture(to_ras(one).array[..., 0])
    assert segmenter.segment(picture, pixel_mm=scan.spacing_mm[0]).area_cm2 == pytest.approx(
        true_cm2, rel=0.08
    )
    with pytest.raises(InputError, match="header gives the pixel size"):
        segmenter.segment(tmp_path / "one", pixel_mm=1)


@pytest.mark.parametrize("method", ["network", "waterflow"])
def test_what_shows_no_liver_is_not_outlined(real, data, method):
    brain = to_ras(liverflow.read(data / "other/mr-brain.nii.gz")).array
    segmenter = liverflow.Segmenter(method=method, threads=1)
    for pixels in (
        as_picture(to_ras(real[0]).array[..., 1]),
        as_picture(brain[..., brain.shape[2] // 2]),
        skimage.data.camera(),
        skimage.data.astronaut(),
        skimage.data.astronaut()[..., 0],
        np.zeros((64, 64)),
        np.ones((1, 1)),
    ):
        result = segmenter.segment(pixels)
        assert (result.status, result.mask.any()) == ("no_liver", False)


def test_a_picture_that_cuts_the_liver_has_no_area(picture):
    middle = int(np.argwhere(picture[1])[:, 1].mean())
    result = liverflow.measure(picture[0][:, middle:], picture[1][:, middle:], pixel_mm=1.7)
    assert (result.status, result.area_cm2) == ("partial", None)


@pytest.mark.parametrize(
    "option", [("--format", "stl"), ("--fat-fraction",), ("--resect", "5,6"), ("--pixel-mm", "0")]
)
def test_what_needs_a_volume_is_refused(tmp_path, option):
    assert run("segment", saved(tmp_path / "a.png", NUMBERED), "-o", tmp_path / "out", *option) == 2
    assert not (tmp_path / "out").exists()


def test_a_folder_of_pictures_is_segmented_corrected_and_scored(picture, tmp_path, capsys):
    saved(tmp_path / "in/a.jpg", np.dstack([picture[0]] * 3))
    saved(tmp_path / "labels/a.png", picture[1])
    batch = ("batch", tmp_path / "in", "-o", tmp_path / "out", "--pixel-mm", 2, "--jobs", 1)

    def scores():
        capsys.readouterr()
        assert (
            run("evaluate", tmp_path / "out", tmp_path / "labels", "--json", "-o", tmp_path / "scores") == 0
        )
        return json.loads(capsys.readouterr().out)["cases"][0]

    assert run(*batch) == 0
    case = scores()
    assert 0.92 < case["dice"] < 1
    assert (case["assd_mm"], case["reference_ml"]) == (None, None)
    saved(next(tmp_path.glob("out/*/liver.png")), picture[1])
    assert run(*batch) == 0
    assert scores()["dice"] == 1
    (row,) = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    assert (row["mask"], row["volume_ml"]) == ("supplied", "")
    assert float(row["liver_area_cm2"]) == pytest.approx(picture[1].sum() * 0.04)


def test_the_water_flow_learns_from_pictures(tmp_path, capsys):
    for seed in range(4):
        grey, liver = largest_slice(*synthetic_abdomen(seed=seed, spacing_mm=(2.5, 2.5, 12)))
        saved(tmp_path / f"images/{seed}.png", grey)
        saved(tmp_path / f"labels/{seed}.png", liver.astype(np.uint8) * 255 * (seed > 0))
    assert run("train", tmp_path, "-o", tmp_path / "own.npz", "--settings", "gamma=0.8", "--json") == 0
    (held_back,) = json.loads(capsys.readouterr().out)["held_back"]
    assert held_back["dice"] > 0.9


def test_volumes_are_scored_slice_by_slice(data, capsys):
    prediction, reference = (
        data / "chaos-metrics" / f"{name}.nii.gz" for name in ("prediction", "reference")
    )
    assert run("evaluate", prediction, reference, "--by-slice", "--json") == 0
    worst = (cases := json.loads(capsys.readouterr().out)["cases"])[0]
    ours, theirs = (liverflow.readers.read_image(path).array != 0 for path in (prediction, reference))
    assert len(cases) == (ours | theirs).any(axis=(0, 1)).sum()
    index = int(worst["case"].rpartition(" ")[2]) - 1
    assert worst["dice"] == pytest.approx(dice(ours[..., index], theirs[..., index]))
