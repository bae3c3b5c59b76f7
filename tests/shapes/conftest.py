import pytest

from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.readers import read_image


@pytest.fixture(scope="session")
def phantom():
    """A scan and its liver's mask."""
    return synthetic_abdomen(spacing_mm=(3, 3, 6))


@pytest.fixture(scope="session")
def published(data):
    """A map of segments that the model of missing parts has not seen."""
    return read_image(data / "couinaud/labels/lits_056.nii.gz")
