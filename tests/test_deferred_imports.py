"""What a command defers stays unloaded by the libraries, and still works for whoever needs it."""

import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.uid import JPEGLosslessSV1, JPEGLSLossless

from liverflow.cli import main
from liverflow.errors import InputError
from liverflow.system.threads import meanwhile
from testbed.dicom_builder import write_parametric_map, write_series
from tests.readers.compressors import compress

COMMAND = """
import sys
from liverflow.system import imports
imports.run_as_command("segment")
imports.defer_unused()
imports.load_nibabel()
imports.load_pydicom()
import numpy, scipy.ndimage
assert not {"numpy.f2py", "numpy.testing", "scipy.special", "ssl", "requests", "gdcm"} & set(sys.modules)
numpy.testing.assert_equal(scipy.ndimage.rotate(numpy.eye(2), 90, order=0), [[0, 1], [1, 0]])
from urllib.request import pathname2url
assert pathname2url("a b") == "a%20b"
"""
LIBRARY = """
import gc, os, sys
settings = lambda: (gc.get_threshold(), sys.getswitchinterval(), os.environ.get("OPENBLAS_NUM_THREADS"))
before = settings()
import liverflow.readers.dicom.stacks, liverflow.writers.nifti
import nibabel, pydicom
assert pydicom.examples.get_path and nibabel.nifti1.have_dicom and settings() == before
"""


def test_deferred_modules_load_only_on_first_use():
    subprocess.run([sys.executable, "-c", COMMAND], check=True)


def test_a_command_that_hides_the_decoders_still_reads_compressed_scans(tmp_path):
    voxels = np.arange(32 * 32 * 3, dtype=np.uint16).reshape(32, 32, 3)
    for path in write_series(tmp_path, voxels, np.eye(4)).iterdir():
        compress(path, JPEGLosslessSV1)
    reading = f"import liverflow; assert liverflow.read(sys.argv[1]).array.sum() == {voxels.sum()}"
    subprocess.run([sys.executable, "-c", COMMAND + reading, tmp_path], check=True)


def test_a_command_that_hides_the_decoders_still_reads_a_compressed_parametric_map(tmp_path):
    voxels = np.arange(16 * 16 * 3, dtype=np.uint16).reshape(16, 16, 3)
    dataset = dcmread(path := write_parametric_map(tmp_path / "map.dcm", voxels, np.eye(4), slope=2))
    dataset.compress(JPEGLSLossless)
    dataset.save_as(path)
    reading = f"""
from liverflow.readers.maps import read_map
assert read_map("a", sys.argv[1], None, None).array.sum() == {2 * voxels.sum()}
"""
    subprocess.run([sys.executable, "-c", COMMAND + reading, path], check=True)


@pytest.mark.parametrize("cause", [KeyboardInterrupt(), OSError()])
def test_ctrl_c_while_a_compiled_library_starts_is_no_failure(monkeypatch, cause):
    def cut_off(_):
        raise ImportError("initialization failed") from cause

    monkeypatch.setattr("liverflow.cli.inspect.run", cut_off)
    with nullcontext() if isinstance(cause, KeyboardInterrupt) else pytest.raises(ImportError):
        assert main(["inspect", "scan"]) == 130


def test_a_users_program_gets_the_libraries_whole():
    subprocess.run([sys.executable, "-c", LIBRARY], check=True)


@pytest.mark.parametrize("threads", [1, 2])
def test_work_done_meanwhile_gives_its_value_or_its_error(threads):
    def refuse():
        raise InputError("bad")

    assert meanwhile(lambda: 3, threads)() == 3
    wait = meanwhile(refuse, threads)
    with pytest.raises(InputError, match="bad"):
        wait()
