"""The options of `segment` reach the measurements. A threshold stands in for the model."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from liverflow import Segmenter, pipeline, read
from liverflow.cli import main
from liverflow.segmentation.findings import Assessment
from liverflow.segmentation.prediction import Prediction
from liverflow.writers import load_result
from testbed.dicom_builder import write_series


@pytest.fixture
def study(tmp_path, monkeypatch, voxels, affine):
    method = SimpleNamespace(predict=lambda scan, structures: Prediction(scan.array > 400, {}))
    monkeypatch.setattr(pipeline.segmenter, "method_for", lambda file, threads: method)
    write_series(tmp_path / "study/w", voxels, affine, SeriesDescription="dixon_W", PatientWeight=80)
    write_series(tmp_path / "study/f", voxels / 4, affine, SeriesDescription="dixon_F", SeriesNumber=2)
    return tmp_path / "study"


@pytest.mark.parametrize("status", ["ok", "doubtful"])
def test_whole_liver_figures_need_passed_checks(tmp_path, monkeypatch, capsys, study, status):
    monkeypatch.setattr(pipeline.segmenter, "judge", lambda *_: Assessment(status))
    options = ["--method", "waterflow", "--format", "nifti", "--height", "180", "--fat-fraction"]
    main(["segment", str(study), "-o", str(tmp_path / "out"), *options])
    measured, printed = load_result(tmp_path / "out")["measurements"], capsys.readouterr().out
    for key in ("standard_volume", "fat_fraction", "surface_area_cm2", "craniocaudal_span_mm"):
        assert (measured[key] is not None) == (status == "ok")
    assert ("signal fat fraction: 20.0 %" in printed) == ("(Urata)" in printed) == (status == "ok")


def test_the_pair_is_found_for_a_scan_that_is_named_by_another_path(tmp_path, monkeypatch, study):
    monkeypatch.setattr(pipeline.segmenter, "judge", lambda *_: Assessment("ok"))
    scan = read(study)
    scan = replace(scan, source=replace(scan.source, path=Path("as/a/batch/names/it")))
    result = Segmenter(method="waterflow").run(scan, pipeline.Options(fat_fraction=True), study=study)
    assert result.measurements.fat_fraction.median_percent == pytest.approx(20, abs=0.1)
