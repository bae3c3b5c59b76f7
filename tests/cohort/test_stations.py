"""A session that covers the body in several stations."""

import nibabel
import numpy as np
import pytest

from liverflow.cohort import stations
from liverflow.cohort.bids import read_bids


@pytest.mark.parametrize("entity", ["chunk", "run"])
def test_the_station_with_the_liver_is_found_once(root, batch, data, monkeypatch, entity):
    (anat := root / "sub-1/anat").mkdir(parents=True)
    abdomen = nibabel.load(data / "chaos-t2/images/10.nii.gz")
    without_liver = abdomen.get_fdata()[..., [0] * abdomen.shape[2]]
    below = nibabel.affines.from_matvec(np.eye(3), [0, 0, -250]) @ abdomen.affine
    nibabel.Nifti1Image(without_liver, below).to_filename(anat / f"sub-1_{entity}-1_T1w.nii")
    abdomen.to_filename(anat / f"sub-1_{entity}-2_T1w.nii")
    assert f"{entity}-1" in read_bids(root)[0].name
    (root / "dataset_description.json").write_text("{}")
    for _ in range(2):
        assert [row.status for name, row in batch().items() if f"{entity}-2" in name] == ["ok"]
        monkeypatch.setattr(stations, "_look", pytest.fail)
