"""Fixtures for all tests. In CI a test that would be skipped fails instead."""

import json
import os
import shutil
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

import pytest
from jsonschema import Draft202012Validator

from liverflow.results.record import Record, record_of
from liverflow.store import folder


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    if not os.environ.get("LIVERFLOW_DATA"):
        pytest.skip("LIVERFLOW_DATA is not set")
    return Path(os.environ["LIVERFLOW_DATA"]).resolve()


@pytest.fixture(scope="session")
def program():
    """Find an independent program by name."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def result_schema():
    return Draft202012Validator(json.loads((files("liverflow") / "result.schema.json").read_text()))


@pytest.fixture(scope="session", autouse=True)
def every_result_fits_the_schema(result_schema):
    """Every `result.json` that the tests' own process writes. The store must be able to open it again."""
    encoded = folder.encoded

    def checked(value, **options):
        content = encoded(value, **options)
        if isinstance(value, Record):  # or else it is the manifest
            result_schema.validate(stored := json.loads(content, parse_constant=pytest.fail))
            assert record_of(stored)
        return content

    with patch.object(folder, "encoded", checked):
        yield


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Where scans lie is noted there, and not in the home of whoever runs the tests."""
    with patch.dict(os.environ, XDG_STATE_HOME=str(tmp_path_factory.mktemp("state"))):
        yield


@pytest.fixture
def tmp_path(tmp_path):
    """A moved scan is looked for in the folders above its result, which must hold no other test's phantom."""
    path = tmp_path / "own" / "folder"
    path.mkdir(parents=True)
    return path


@pytest.fixture
def no_other_copies(tmp_path_factory, monkeypatch):
    """Other tests have noted where their copies of the phantom lie, and a scan is found by its content."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"
    return report
