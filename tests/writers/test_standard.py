"""highdicom works from our lazy form of its own table."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from liverflow.jobs.worker import Worker
from liverflow.system.imports import is_own_process
from liverflow.writers.dicom import standard


def test_every_module_is_as_highdicom_has_it():
    assert dict(standard.ModuleTable(standard._FILE)) == json.loads(standard._FILE.read_bytes())


def test_a_file_that_is_laid_out_otherwise_gives_no_table(tmp_path):
    path = tmp_path / "table.json"
    for indent in (None, 1, 4):
        path.write_text(json.dumps({"patient": [{"keyword": "PatientID", "path": []}]}, indent=indent))
        assert not standard.ModuleTable(path)


@pytest.mark.parametrize("is_command", [True, False])
def test_highdicom_parses_the_whole_table_only_in_a_users_program(tmp_path, is_command):
    script = f"""
import sys, liverflow, liverflow.system.imports
if {is_command}:
    liverflow.system.imports.run_as_command("batch")
from testbed.dicom_builder import write_series
from tests.results import result_of
from tests.writers.shapes import OBLIQUE, lopsided
from pathlib import Path
from highdicom._standard_utils import get_module_attribute_map

scan = liverflow.read(write_series(Path(sys.argv[1], "scan"), lopsided() * 100, OBLIQUE))
result_of(scan, lopsided()).save(Path(sys.argv[1], "result"), formats="seg,sr,rtstruct,overlay")
assert get_module_attribute_map.cache_info().misses == (not {is_command})
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_a_worker_is_a_process_of_our_own():
    with closing(Worker(threads=1)) as worker:
        assert worker.call(is_own_process)
