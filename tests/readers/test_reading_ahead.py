"""A scan that is read ahead gives what it would have given: the same voxels, or the same refusal."""

import nibabel
import numpy as np
import pytest

from liverflow.errors import InputError
from liverflow.readers import read, read_ahead


def saved(path, shape=(20, 18, 16)):
    voxels = np.random.default_rng(0).integers(0, 900, shape, np.int16)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), path)
    return path


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("shape", "series"), [((20, 18, 16), None), ((20, 18, 16, 3), "2")])
def test_the_same_volume(tmp_path, shape, series, threads):
    path = saved(tmp_path / "scan.nii.gz", shape)
    ahead, plain = read(read_ahead(path, threads), series=series), read(path, series=series)
    assert np.array_equal(ahead.array, plain.array) and ahead.source == plain.source


@pytest.mark.parametrize("kept_bytes", [None, 0, 30, 4000])
def test_the_same_refusal_and_only_when_it_is_read(tmp_path, kept_bytes):
    path = tmp_path / "scan.nii.gz"
    if kept_bytes is not None:
        path.write_bytes(saved(path).read_bytes()[:kept_bytes])
    messages = set()
    for scan in (path, read_ahead(path, 2)):
        with pytest.raises(InputError) as refusal:
            read(scan)
        messages.add(str(refusal.value))
    assert len(messages) == 1
