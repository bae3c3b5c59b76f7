"""What the lesion network is asked to get right."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from liverflow.training.network.architecture import LiverNet

_DICE_SLACK_PIXELS = 60


def lesion_loss(network: LiverNet, batch: Sequence[Tensor], *, bfloat16: bool) -> Tensor:
    """Weighted cross-entropy and each column's soft Dice. The liver's outline keeps the anatomy in mind."""
    stacks, liver, lesions, weights = batch
    with torch.autocast(stacks.device.type, torch.bfloat16, enabled=bfloat16):
        planes = stacks.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        outlined, _ = network(planes, len(stacks))
    liver_logits, logits = (channel.reshape(lesions.shape) for channel in outlined.float().unbind(1))
    entropy = functional.binary_cross_entropy_with_logits(logits, lesions, weights)
    found, pixels = logits.sigmoid(), (1, 2, 3)
    shared = (weights * found * lesions).sum(pixels)
    total = (weights * (found * found + lesions * lesions)).sum(pixels)
    dice = (2 * shared + _DICE_SLACK_PIXELS) / (total + _DICE_SLACK_PIXELS)
    anatomy = functional.binary_cross_entropy_with_logits(liver_logits, liver)
    loss: Tensor = 6 * entropy + 0.6 * (1 - dice.mean()) + 0.4 * anatomy
    return loss
