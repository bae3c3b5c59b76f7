"""What a command imports, when, and on which thread."""

import subprocess
import sys
from contextlib import nullcontext

import pytest

from liverflow.cli import main
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.writers.nifti import render_nifti
from testbed.dicom_builder import write_series

WATCHED_COMMAND = """
import sys, threading
from liverflow.cli import run_and_exit

def watch(event, arguments):
    if event == "import" and threading.current_thread() is not threading.main_thread():
        print("another thread imports", arguments[0], file=sys.stderr)

sys.addaudithook(watch)
run_and_exit()
"""
LIBRARY = """
import gc, os, sys
settings = lambda: (gc.get_threshold(), dict(os.environ))
before = settings()
import liverflow
assert "numpy" not in sys.modules
import liverflow.readers.dicom.stacks, liverflow.writers.nifti
assert settings() == before
"""


def run_watched(*words):
    ended = subprocess.run([sys.executable, "-c", WATCHED_COMMAND, *words], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_only_the_main_thread_imports_for_a_scan(tmp_path):
    scan = tmp_path / "scan.nii.gz"
    scan.write_bytes(render_nifti(synthetic_abdomen()[0]))
    run_watched("segment", scan, "-o", tmp_path / "result", "--structures", "spleen,segments,lesions")


def test_only_the_main_thread_imports_for_an_exam(tmp_path):
    scan, _ = synthetic_abdomen(spacing_mm=(2.5, 2.5, 6))
    for number in (1, 2, 3):
        write_series(tmp_path / f"study/{number}", scan.array, scan.affine, SeriesNumber=number)
    run_watched("segment", tmp_path / "study", "-o", tmp_path / "result", "--series", "all")


def test_a_users_program_keeps_its_settings():
    subprocess.run([sys.executable, "-c", LIBRARY], check=True)


@pytest.mark.parametrize("cause", [KeyboardInterrupt(), OSError()])
def test_ctrl_c_while_a_compiled_library_starts_is_no_failure(monkeypatch, cause):
    def cut_off(_):
        raise ImportError("initialization failed") from cause

    monkeypatch.setattr("liverflow.cli.inspect.run", cut_off)
    with nullcontext() if isinstance(cause, KeyboardInterrupt) else pytest.raises(ImportError):
        assert main(["inspect", "scan"]) == 130
