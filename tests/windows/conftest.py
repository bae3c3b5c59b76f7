"""These run in Windows' Python: on Windows by `pytest tests/windows`, and under Wine by `.ci/windows`."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

import pytest

from liverflow.system.paths import long_path

collect_ignore_glob = [] if sys.platform == "win32" else ["*"]


@pytest.fixture(scope="session", autouse=True)
def desktop():
    """Wine starts its desktop from the first process that needs it, and it keeps that one's pipes open."""
    ctypes.windll.user32.GetDesktopWindow()


@pytest.fixture(autouse=True)
def as_windows_comes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("short_paths")), prepend=os.pathsep)
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(tmp_path / "state"))
    monkeypatch.delenv("PYTHONUTF8", raising=False)


@pytest.fixture
def deep(tmp_path):
    """A folder past the limit of 259 characters, with letters that no one code page has."""
    path = tmp_path.joinpath("Müller 肝臓", *["1.2.840.113619.2.388.57473.14165493.12404.1597274161.81"] * 4)
    long_path(path).mkdir(parents=True)
    yield path
    shutil.rmtree(long_path(tmp_path), ignore_errors=True)
