"""From subjects to a model file."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from torch import Tensor

from liverflow.modelfile import ModelFile
from liverflow.training.network.export import model_arrays
from liverflow.training.network.fitting import Schedule, fit
from liverflow.training.network.samples import draw_batch
from liverflow.training.network.subjects import Subject

_CALIBRATION_STACKS = 64


def _checkpoint_for(
    output: Path, subjects: Sequence[Subject], schedule: Schedule, start: Mapping[str, Tensor]
) -> Path:
    """Named after all that decides the result, so that a run resumes only its own work."""
    checksum = zlib.crc32(repr((schedule, [subject.weight for subject in subjects])).encode())
    for array in (*(subject.codes for subject in subjects), *(start[name].numpy() for name in sorted(start))):
        checksum = zlib.crc32(array.tobytes(), checksum)
    return output.with_name(f"{output.name}.{checksum:08x}.checkpoint")


def build_model(
    subjects: Sequence[Subject],
    schedule: Schedule,
    output: Path,
    *,
    start: Mapping[str, Tensor],
    limits: Mapping[str, float],
    training_data: str,
    licence: str,
    progress: Callable[[int, int], None],
) -> ModelFile:
    """Train, and save the model as `output`. Until then a checkpoint lies beside it."""
    checkpoint = _checkpoint_for(output, subjects, schedule, start)
    network = fit(subjects, schedule, start=start, checkpoint=checkpoint, progress=progress)
    stacks = draw_batch(subjects, _CALIBRATION_STACKS, seed=schedule.seed, step=schedule.steps)[0]
    model = ModelFile.create(
        "network",
        {"limits": dict(limits)},
        model_arrays(network, stacks),
        training_data=training_data,
        licence=licence,
    )
    model.save(output)
    checkpoint.unlink()
    return model
