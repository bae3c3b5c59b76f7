"""A scan that is named after its patient does not name them in the outputs."""

import pytest

import liverflow
from liverflow.pipeline.locating import find_scan
from liverflow.store.folder import ResultFolder
from liverflow.writers import load_result
from testbed.dicom_builder import write_series
from tests.results import result_of
from tests.writers.shapes import OBLIQUE, lopsided


def saved(tmp_path, name, description="vibe", **options):
    patient = {"PatientName": "Müller^Jane", "PatientID": "0047110815", "SpecificCharacterSet": "ISO_IR 192"}
    patient["SeriesDescription"] = description
    scan = liverflow.read(write_series(tmp_path / name, lopsided() * 100, OBLIQUE, **patient))
    result_of(scan, lopsided()).save(tmp_path / "result", **options)
    return load_result(tmp_path / "result")["input"]


@pytest.mark.parametrize("name", ["Müller_Jane", "MULLER 2026", "MullerJ", "mri0047110815"])
def test_the_name_is_withheld_and_the_scan_is_still_found(tmp_path, name):
    assert saved(tmp_path, name) == "(name withheld)"
    assert not any(name.encode() in path.read_bytes() for path in (tmp_path / "result").rglob("*.*"))
    assert find_scan(ResultFolder(tmp_path / "result")).source.path.name == name


def test_a_series_description_with_the_name_is_withheld(tmp_path):
    saved(tmp_path, "scan", "vibe for Jane")
    assert load_result(tmp_path / "result")["stack"]["description"] == "(name withheld)"
    assert b"Jane" not in (tmp_path / "result/report.html").read_bytes()[:20_000]


def test_another_name_stays(tmp_path):
    assert saved(tmp_path, "janeiro_0047") == "janeiro_0047"


def test_identify_gives_the_path(tmp_path):
    assert saved(tmp_path, "Müller", identify=True) == str(tmp_path / "Müller")
