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

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.methods.network.inputs import NEIGHBOURS, OUTLINED
from liverflow.system.cores import usable_cores
from liverflow.system.files import write_atomically
from liverflow.training.network.architecture import LiverNet
from liverflow.training.network.muon import Muon
from liverflow.training.network.samples import draw_batch
from liverflow.training.network.subjects import Subject

FULL_TRAINING_RATE = 1.5e-3
FULL_NORMALISING = 0.35
FINE_TUNING_RATE = 1e-4
_CHECKPOINT_STEPS = 100


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    seed: int = 0
    # The share of the steps that use the batch's own statistics, which are too noisy to end on.
    normalising: float = 0.0

    def rate_at(self, step: int) -> float:
        """A short rise, a plateau, and a straight fall over the last 60 %."""
        rise = (step + 1) / min(100, 0.1 * self.steps)
        return self.learning_rate * min(1, rise, (self.steps - step) / (0.6 * self.steps))


class _Batches(Dataset[Sequence[Array]]):
    def __init__(
        self, subjects: Sequence[Subject], schedule: Schedule, draw: Callable[..., Sequence[Array]]
    ) -> None:
        self.subjects, self.schedule, self.draw = subjects, schedule, draw

    def __getitem__(self, step: int) -> Sequence[Array]:
        return self.draw(self.subjects, seed=self.schedule.seed, step=step)


def _losses(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """For each structure, cross-entropy plus the batch's soft Dice, where it is labelled."""
    logits, pixels = logits.float().contiguous(), (2, 3)
    entropy = functional.binary_cross_entropy_with_logits(logits, target, reduction="none").mean(pixels)
    found = logits.sigmoid()
    shared, total = (found * target).sum(pixels), (found * found).sum(pixels) + (target * target).sum(pixels)
    dice = (2 * (shared * known).sum(0) + 10) / ((total * known).sum(0) + 10)
    return 2 * (entropy * known).mean(0) + 1 - dice


def _loss(network: LiverNet, batch: Sequence[Tensor], *, bfloat16: bool) -> Tensor:
    stacks, outlined, neighbours, known = batch
    with torch.autocast(stacks.device.type, torch.bfloat16, enabled=bfloat16):
        logits = network(stacks.contiguous(memory_format=torch.channels_last), len(known))
    known = known.repeat_interleave(len(stacks) // len(known), dim=0)
    liver, spleen = _losses(logits[0], outlined, known[:, : len(OUTLINED)]).unbind()
    others = _losses(logits[1], neighbours, known[:, len(OUTLINED) :])
    return liver + 0.3 * spleen + 0.25 * others.mean() + 0.12 * others[NEIGHBOURS.index("mass")]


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
    draw: Callable[..., Sequence[Array]] = draw_batch,
    loss: Callable[..., Tensor] = _loss,
) -> LiverNet:
    """Train from the weights in `start`, or from `checkpoint` if it exists; return the averaged network.

    Another `draw` and `loss`, called as the defaults are, teach it something other than organs.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(schedule.seed)
    network = LiverNet()
    network.load_state_dict(start, strict=False)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.02
    decay = 1 - 1 / min(300, 1 + schedule.steps / 20)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)

    bfloat16 = _has_fast_bfloat16(device)
    kernels = [p for p in network.parameters() if p.ndim == 4 and min(p.shape[:2]) >= 32]
    others = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
    optimisers = [
        Muon(kernels, torch.bfloat16 if bfloat16 else torch.float32),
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
    drawn = _Batches(subjects, schedule, draw)
    batches = DataLoader(drawn, batch_size=None, sampler=steps, num_workers=workers)
    for step, batch in zip(steps, batches, strict=True):
        network.train(step < schedule.normalising * schedule.steps)
        network.zero_grad()
        loss(network, [part.to(device) for part in batch], bfloat16=bfloat16).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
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
