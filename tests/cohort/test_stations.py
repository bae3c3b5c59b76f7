"""A session that covers the body in several stations."""

from functools import partial

import nibabel
import numpy as np
import pytest

from liverflow.cohort import stations
from liverflow.cohort.bids import read_bids
from liverflow.store.workspace import Workspace
from tests.batches import InlineRunner


@pytest.mark.parametrize("entity", ["chunk", "run"])
def test_the_station_with_the_liver_is_found_once(tmp_path, data, monkeypatch, entity):
    (anat := tmp_path / "sub-1/anat").mkdir(parents=True)
    abdomen = nibabel.load(data / "chaos-t2/images/10.nii.gz")
    without_liver = abdomen.get_fdata()[..., [0] * abdomen.shape[2]]
    below = nibabel.affines.from_matvec(np.eye(3), [0, 0, -250]) @ abdomen.affine
    nibabel.Nifti1Image(without_liver, below).to_filename(anat / f"sub-1_{entity}-1_T1w.nii")
    abdomen.to_filename(anat / f"sub-1_{entity}-2_T1w.nii")
    assert f"{entity}-1" in read_bids(tmp_path)[0].name
    with_liver = partial(stations.with_liver, workspace=Workspace(tmp_path), runner=InlineRunner())
    for _ in range(2):
        assert f"{entity}-2" in read_bids(tmp_path, with_liver)[0].name
        monkeypatch.setattr(stations, "_look", pytest.fail)
