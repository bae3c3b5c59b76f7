"""`format-1.npz` was saved by commit 2bd30d4. Its graph takes that format's seven channels."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import liverflow
from liverflow.evaluation import dice
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.modelfile import ModelFile
from liverflow.training.network.architecture import LiverNet
from liverflow.training.network.export import stored_weights

MODEL = Path(__file__).with_name("format-1.npz")


def test_it_runs_with_its_own_limits_and_no_interval():
    scan, liver = synthetic_abdomen()
    shown = liver.copy()
    shown[5:35, 5:25] = shown[5:35, -25:-5] = True  # each stack is scaled by its own brightest tissue
    bright = scan.with_array(100.0 * shown + np.random.default_rng(0).uniform(0, 10, scan.shape))
    result = liverflow.segment(bright, model=MODEL)
    assert dice(result.mask, liver) > 0.9
    assert result.status in ("ok", "partial")  # with no body wall, the image seems to end at the liver
    assert result.regions["liver"].volume_factors is None


def test_it_offers_no_spleen():
    with pytest.raises(liverflow.InputError, match="cannot find the spleen"):
        liverflow.segment(synthetic_abdomen()[0], model=MODEL, structures=["spleen"])


def test_fine_tuning_starts_from_the_same_first_layer():
    torch.manual_seed(0)
    old = {
        "conv1.weight": torch.randn(64, 7, 7, 7),
        "bn1.running_mean": torch.randn(64),
        "liver.weight": torch.randn(4, 32, 3, 3),
        "liver.bias": torch.randn(4),
        "neighbours.weight": torch.randn(6, 64, 1, 1),
        "neighbours.bias": torch.randn(6),
    }
    arrays = {"weights": np.frombuffer(safetensors.torch.save(old), np.uint8)}
    new = stored_weights(ModelFile.create("network", {}, arrays, training_data="", licence=""))
    assert not LiverNet().load_state_dict(new, strict=False).unexpected_keys

    planes = torch.randn(1, 3, 7, 7)
    no_liver_grey = torch.tensor([0.0, -1]).reshape(1, 2, 1, 1).expand(1, 2, 7, 7)
    before, after = (
        torch.conv2d(stack, weights["conv1.weight"]).ravel() - weights["bn1.running_mean"]
        for stack, weights in (
            (torch.cat([planes[:, [0, 0, 1, 2, 2]], no_liver_grey], 1), old),
            (planes, new),
        )
    )
    assert torch.allclose(before, after, atol=1e-3)
    assert torch.equal(new["outlined.weight"][:4], old["liver.weight"])
