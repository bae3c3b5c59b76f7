"""A built exam: the synthetic abdomen before contrast and in two phases, each in another breath-hold."""

import numpy as np
import pytest

from liverflow.imaging.phantom import synthetic_abdomen
from testbed.dicom_builder import write_series

# The description, the liver's gain, and how far the patient has moved.
PHASES = {1: ("pre", 1.0, (0, 4, -15)), 2: ("arterial", 1.2, (0, -6, 10)), 3: ("portal", 1.5, (0, 0, 0))}


@pytest.fixture(scope="session")
def abdomen():
    return synthetic_abdomen(spacing_mm=(2.5, 2.5, 6))


@pytest.fixture(scope="session")
def add_series(abdomen):
    scan, liver = abdomen

    def add(study, number, description="t1", gain=1.0, shift_mm=(0, 0, 0), *, size=1, array=None, **header):
        affine = scan.affine @ np.diag([size, size, size, 1])
        affine[:3, 3] = scan.affine[:3, 3] * size + shift_mm
        array = scan.array * np.where(liver, gain, 1) if array is None else array
        header = {"SeriesNumber": number, "SeriesDescription": description, **header}
        return write_series(study / str(number), array, affine, **header)

    return add


@pytest.fixture(scope="session")
def study(tmp_path_factory, add_series):
    folder = tmp_path_factory.mktemp("study")
    for number, (description, gain, shift_mm) in PHASES.items():
        add_series(folder, number, f"{description} Doe" if number == 2 else description, gain, shift_mm)
    return folder
