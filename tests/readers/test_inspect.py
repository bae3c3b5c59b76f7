import json

import pytest

from liverflow.cli import main
from liverflow.readers import read
from testbed.dicom_builder import write_series
from tests.readers.scans import AXIAL, numbered, write_nifti


@pytest.fixture
def study(tmp_path):
    write_series(tmp_path / "a", numbered(), AXIAL, SeriesNumber=3, SeriesDescription="scout [red]\x1b[2J")
    write_series(tmp_path / "b", numbered(), AXIAL, SeriesNumber=8, SeriesDescription="vibe post_W")
    return tmp_path


def inspect(capsys, *words):
    assert main(["inspect", *map(str, words)]) == 0
    return capsys.readouterr().out


def test_the_table_marks_the_stack_that_is_taken_and_keeps_text_as_text(study, capsys):
    text = inspect(capsys, study)
    best, other = text.splitlines()[1:3]
    assert best.split()[:4] == ["*", read(study).source.stack_id, "vibe", "post_W"]
    assert "12 x 10 x 6  1.5 x 2 x 5  axial  water, after contrast, TE 2 ms" in best
    assert other.split()[:3] == ["3", "scout", "[red]"]
    assert "\x1b" not in text
    assert "PATIENT-1" not in text


def test_json_names_the_patient_only_when_asked(study, capsys):
    text = inspect(capsys, study, "--json")
    stacks = json.loads(text)["stacks"]
    assert [(stack["stack_id"], stack["taken"]) for stack in stacks] == [("8", True), ("3", False)]
    assert (stacks[0]["shape"], stacks[0]["spacing_mm"]) == ([12, 10, 6], [1.5, 2, 5])
    assert "PATIENT-1" not in text
    assert "PATIENT-1" in inspect(capsys, study, "--json", "--identify")


def test_with_two_patients_none_is_taken_and_the_table_shows_who_is_who(study, capsys):
    write_series(study / "c", numbered(), AXIAL, PatientID="PATIENT-2")
    lines = inspect(capsys, study).splitlines()
    assert sum("PATIENT-2" in line for line in lines[:-1]) == 1
    assert lines[-1].startswith("No series can be used")
    text = inspect(capsys, study, "--json")
    stacks = json.loads(text)["stacks"]
    assert [(stack["study"], stack["taken"]) for stack in stacks] == [(1, False), (2, False), (1, False)]
    assert "PATIENT" not in text


def test_a_stack_that_would_be_refused_says_why(study, capsys):
    (study / "b/0002.dcm").unlink()
    assert "refused: series 8 has a slice missing" in inspect(capsys, study)
    assert not any(stack["taken"] for stack in json.loads(inspect(capsys, study, "--json"))["stacks"])


def test_an_image_file_is_one_stack(tmp_path, capsys):
    (stack,) = json.loads(inspect(capsys, write_nifti(tmp_path / "a.nii", numbered()), "--json"))["stacks"]
    assert (stack["taken"], stack["plane"]) == (True, "axial")


def test_a_folder_without_scans_is_one_line_and_exit_code_2(tmp_path, capsys):
    assert main(["inspect", str(tmp_path)]) == 2
    assert capsys.readouterr().err.count("\n") == 1
