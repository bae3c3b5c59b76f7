"""Fixtures for all tests. In CI a test that would be skipped fails instead."""

import os
import shutil
from pathlib import Path

import pytest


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"
    return report
