import os
import re
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest

from liverflow.cli.program import COMMANDS
from liverflow.imaging.phantom import synthetic_abdomen
from testbed.dicom_builder import write_series

LIVERFLOW = [sys.executable, "-m", "liverflow"]
HEAVY = {"numba", "torch", "highdicom", "sklearn", "skimage", "jinja2", "rich"}


def imported_by(*words):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *LIVERFLOW[1:], *words], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-500:]
    return {line.split("|")[-1].strip() for line in run.stderr.splitlines()}


@pytest.fixture(scope="module")
def scan_path(tmp_path_factory):
    scan, _ = synthetic_abdomen()
    path = tmp_path_factory.mktemp("scan") / "scan.nii.gz"
    nibabel.save(nibabel.Nifti1Image(scan.array, scan.affine), path)
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_no_numpy(command):
    assert "numpy" not in imported_by(command, "--help")


def test_the_plainest_run_imports_nothing_heavy(scan_path, tmp_path):
    modules = imported_by("segment", scan_path, "-o", tmp_path, "--format", "nifti")
    assert "onnxruntime" in modules
    assert not modules & HEAVY


def test_segment_opens_no_network_connection(scan_path, tmp_path, program):
    trace = [program("strace"), "-f", "-e", "trace=%network,openat", "-o", tmp_path / "trace"]
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run(
        [*trace, *LIVERFLOW, "segment", scan_path, "-o", tmp_path / "out"], check=True, env=environment
    )
    calls = (tmp_path / "trace").read_text()
    assert "network.npz" in calls
    assert not re.search(r"\b(connect|listen|sendto|sendmm?sg)\(", calls)
    # Where `requests` is installed, pydicom imports it, and it binds a socket to ::1 to see if IPv6 works.
    addressed = [line for line in calls.splitlines() if "sa_family=AF_INET" in line]
    assert all("bind(" in line and '"::1"' in line for line in addressed)


def test_wrong_usage_is_one_line():
    run = subprocess.run([*LIVERFLOW, "segment", "scan.nii"], capture_output=True, text=True)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)
    assert "--output" in run.stderr


def test_a_closed_pipe_gives_no_traceback(scan_path):
    reading, writing = os.pipe()
    os.close(reading)
    run = subprocess.run([*LIVERFLOW, "inspect", scan_path], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert run.stderr == b""


@pytest.mark.parametrize("option", ["--json", "--help", "--threads=1"])
def test_a_full_disk_on_standard_output_gives_one_line(scan_path, option):
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*LIVERFLOW, "inspect", scan_path, option], stdout=full, stderr=subprocess.PIPE)
    assert run.returncode == 2
    assert run.stderr.splitlines()[-1].startswith(b"liverflow: standard output cannot be written")
    assert b"Traceback" not in run.stderr and b"Exception" not in run.stderr


def test_a_terminal_that_lacks_a_letter_gets_an_escape(tmp_path):
    array = np.arange(256, dtype=np.uint16).reshape(8, 8, 4)
    write_series(tmp_path, array, np.eye(4), SpecificCharacterSet="ISO_IR 192", SeriesDescription="肝")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\\u809d" in subprocess.check_output([*LIVERFLOW, "inspect", tmp_path], env=environment)
