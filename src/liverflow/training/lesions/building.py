"""From healthy livers to the lesion network's model file."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from liverflow.methods.lesions.inputs import LESION_CHANNEL
from liverflow.training.lesions.samples import draw_batch
from liverflow.training.network.architecture import LiverNet
from liverflow.training.network.export import float_graph, quantised_graph
from liverflow.training.network.subjects import Subject

_CALIBRATION_BATCHES = 8
_PRIOR_LOGIT = -3.0


def starting_weights(liver_weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The liver's network, with a blank channel for lesions in place of the spleen's."""
    weights = {name: value.clone() for name, value in liver_weights.items()}
    subpixels = slice(4 * LESION_CHANNEL, 4 * LESION_CHANNEL + 4)
    weights["outlined.weight"][subpixels] = torch.zeros(())
    weights["outlined.bias"][subpixels] = _PRIOR_LOGIT
    return weights


def lesion_graph(network: LiverNet, subjects: Sequence[Subject], seed: int) -> bytes:
    batches = (draw_batch(subjects, seed=seed, step=step) for step in range(_CALIBRATION_BATCHES))
    return quantised_graph(float_graph(network), (column for batch in batches for column in batch.stacks))
