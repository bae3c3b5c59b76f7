"""The training loop: seeded, resumable, on CPU or GPU."""

import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from liverflow.cores import usable_cores
from liverflow.errors import InputError
from liverflow.files import write_atomically
from liverflow.training.network.architecture import LiverNet
from liverflow.training.network.samples import draw_batch
from liverflow.training.network.subjects import Subject
from liverflow.volume import Array

FULL_TRAINING_RATE = 1.5e-3
FINE_TUNING_RATE = 1e-4
_CHECKPOINT_STEPS = 100


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    seed: int = 0
    batch_size: int = 16

    def rate_at(self, step: int) -> float:
        """A short rise, a plateau, and a straight fall over the last 60 %."""
        rise = (step + 1) / min(100, 0.1 * self.steps)
        return self.learning_rate * min(1, rise, (self.steps - step) / (0.6 * self.steps))


class _Batches(Dataset[tuple[Array, ...]]):
    def __init__(self, subjects: Sequence[Subject], schedule: Schedule) -> None:
        self.subjects, self.schedule = subjects, schedule

    def __getitem__(self, step: int) -> tuple[Array, ...]:
        return draw_batch(self.subjects, self.schedule.batch_size, seed=self.schedule.seed, step=step)


def _loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy plus the batch's soft Dice, over the organs that are labelled."""
    logits = logits.float()
    entropy = (functional.binary_cross_entropy_with_logits(logits, target, reduction="none") * known).mean()
    found, target, pixels = logits.sigmoid() * known, target * known, (0, 2, 3)
    dice = (2 * (found * target).sum(pixels) + 10) / ((found**2 + target**2).sum(pixels) + 10)
    return 2 * entropy + 1 - dice.mean()


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fit(
    subjects: Sequence[Subject],
    schedule: Schedule,
    *,
    start: Mapping[str, Tensor],
    checkpoint: Path,
    progress: Callable[[int, int], None],
) -> LiverNet:
    """Train from the weights in `start`, or from `checkpoint` if it exists; return the averaged network."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(schedule.seed)
    network = LiverNet()
    network.load_state_dict(start, strict=False)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    decay = 1 - 1 / min(200, 1 + schedule.steps / 20)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)

    # Muon takes matrices, so it gets flat views of the inner kernels.
    kernels = [p for p in network.parameters() if p.ndim == 4 and min(p.shape[:2]) >= 32]
    matrices = [kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1) for kernel in kernels]
    others = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
    optimisers = [
        torch.optim.Muon(
            matrices, weight_decay=0.05, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(others, weight_decay=0.0, betas=(0.9, 0.99), fused=True),
    ]
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, average, *optimisers]

    done = 0
    if checkpoint.exists():
        try:
            done, states = torch.load(checkpoint, map_location=device, weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{checkpoint}: a damaged checkpoint; remove it to start again") from error
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    steps = range(done, schedule.steps)
    workers = min(usable_cores(), 16) - 1 if device.type == "cuda" else 0
    batches = DataLoader(_Batches(subjects, schedule), batch_size=None, sampler=steps, num_workers=workers)
    for step, batch in zip(steps, batches, strict=True):
        stacks, liver, neighbours, known = (part.to(device) for part in batch)
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)):
            liver_logits, neighbour_logits = network(stacks.contiguous(memory_format=torch.channels_last))
        loss = _loss(liver_logits, liver, liver.new_ones(1))
        loss += 0.25 * _loss(neighbour_logits, neighbours, known[..., None, None])
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for kernel, matrix in zip(kernels, matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = kernel.grad.permute(0, 2, 3, 1).reshape(matrix.shape)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
            optimiser.step()
        average.update_parameters(network)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps:
            buffer = io.BytesIO()
            torch.save((step + 1, [part.state_dict() for part in parts]), buffer)
            write_atomically(checkpoint, buffer.getvalue())
        progress(step + 1, schedule.steps)
    assert isinstance(average.module, LiverNet)
    return average.module.cpu().eval()
