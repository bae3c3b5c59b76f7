import csv
import io
from pathlib import Path

import numpy as np
import pytest

from liverflow.writers.tables import csv_bytes


def parse(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-A1", "-1+1", "-1\n=1", "@SUM(A1)", "\t=1", "\r=1", "  =1", Path("=x")]
)
def test_text_that_would_run_as_a_formula_gets_an_apostrophe(text):
    assert parse(csv_bytes(["a"], [[text]])) == [["a"], [f"'{text}"]]


def test_numbers_and_other_text_stay_as_they_are():
    row = [-1.5, np.float32(-2), np.int64(-3), None, 'a,"b"\nc', "<script>肝"]
    assert parse(csv_bytes("abcdef", [row]))[1] == ["-1.5", "-2.0", "-3", "", 'a,"b"\nc', "<script>肝"]


def test_a_negative_number_that_was_read_as_text_stays_a_number():
    row = ["-14", "-0.5", "-1,5", "-2e-3"]
    assert parse(csv_bytes("abcd", [row]))[1] == row


def test_rows_may_be_given_by_column_name():
    assert parse(csv_bytes(["a", "b"], [{"b": 2, "c": 3}])) == [["a", "b"], ["", "2"]]


def test_a_file_name_that_is_not_text_is_escaped():
    assert parse(csv_bytes(["a"], [["caf\udce9"]]))[1] == ["caf\\udce9"]


def test_excel_is_told_of_letters_beyond_ascii():
    assert csv_bytes(["name"], [["Müller"]]) == "\ufeffname\r\nMüller\r\n".encode()
    assert csv_bytes(["name"], [["Miller"]]) == b"name\r\nMiller\r\n"
