from contextlib import closing

import pytest

from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.node.settings import Settings
from testbed.dicom_builder import classic_series
from testbed.unattended import LOOPBACK, Pacs


@pytest.fixture(scope="session")
def phantom():
    return synthetic_abdomen(spacing_mm=(4, 4, 9))[0]


@pytest.fixture
def images(phantom):
    return classic_series(phantom.array, phantom.affine, PatientID="SECRET")


@pytest.fixture
def pacs():
    with closing(Pacs()) as server:
        yield server


@pytest.fixture
def settings():
    return Settings(
        host=LOOPBACK,
        port=0,
        title="LIVERFLOW",
        callers=(),
        destination=None,
        quiet_s=0.3,
        retry_s=0.05,
        limit_bytes=10**9,
        keep_s=None,
    )
