import json

import numpy as np
import pytest

import liverflow
from liverflow.modelfile import METHODS, ModelFile, shipped_model_path


@pytest.mark.parametrize("method", METHODS)
def test_shipped_models_state_their_data_and_licence(method):
    provenance = ModelFile.load(shipped_model_path(method)).provenance
    assert "CHAOS" in provenance.training_data
    assert "CC BY-NC-SA 4.0" in provenance.licence
    assert shipped_model_path(method).stat().st_size < 20e6


@pytest.mark.parametrize("keep", [0, 3, 5000, -100])
def test_a_truncated_model_is_refused(tmp_path, keep):
    (tmp_path / "model.npz").write_bytes(shipped_model_path("network").read_bytes()[:keep])
    with pytest.raises(liverflow.InputError, match="not a liverflow model"):
        liverflow.Segmenter(model=tmp_path / "model.npz")


def test_a_pickle_is_not_loaded(tmp_path):
    np.savez(tmp_path / "model.npz", header=np.array([{"format_version": 1}], object))
    with pytest.raises(liverflow.InputError, match="not a liverflow model"):
        ModelFile.load(tmp_path / "model.npz")


def test_a_later_format_asks_for_a_later_release(tmp_path):
    np.savez(tmp_path / "model.npz", header=json.dumps({"format_version": 99}))
    with pytest.raises(liverflow.InputError, match="newer release"):
        ModelFile.load(tmp_path / "model.npz")


def test_a_model_of_the_other_method_is_refused():
    with pytest.raises(liverflow.InputError, match="a waterflow model"):
        liverflow.Segmenter(method="network", model=shipped_model_path("waterflow"))


def rewritten(path, change):
    with np.load(shipped_model_path("waterflow")) as archive:
        members = dict(archive)
    header = json.loads(str(members.pop("header")))
    change(header, members)
    np.savez(path, header=json.dumps(header), **members)
    return path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, arrays: arrays[min(arrays)].fill(3), "does not match its version"),
        (lambda header, _: header["settings"].update(other=1), "does not match its version"),
        (lambda header, _: header["settings"].pop("limits"), "lacks the limits"),
        (lambda header, _: header["settings"].update(limits={"roughness": "high"}), "lacks the limits"),
        (lambda header, _: header.update(settings=None), "not a liverflow model"),
    ],
)
def test_a_changed_model_is_refused(tmp_path, change, cause):
    with pytest.raises(liverflow.InputError, match=cause):
        liverflow.Segmenter(model=rewritten(tmp_path / "model.npz", change))
