"""From subjects to a model file."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from liverflow.methods.network.inputs import NEIGHBOURS, OUTLINED
from liverflow.modelfile import ModelFile
from liverflow.training.network.export import model_arrays
from liverflow.training.network.fitting import Schedule, fit
from liverflow.training.network.samples import draw_batch
from liverflow.training.network.subjects import Subject

_CALIBRATION_BATCHES = 5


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
    settings: Mapping[str, Any],
    structures: Sequence[str] = OUTLINED,
    training_data: str,
    licence: str,
    progress: Callable[[int, int], None],
) -> ModelFile:
    """Train, and save the model as `output`. Until then a checkpoint lies beside it.

    `structures` are those that it has learnt, now or before, well enough to offer.
    """
    checkpoint = _checkpoint_for(output, subjects, schedule, start)
    network = fit(subjects, schedule, start=start, checkpoint=checkpoint, progress=progress)
    batches = (draw_batch(subjects, seed=schedule.seed + 1, step=n) for n in range(_CALIBRATION_BATCHES))
    columns = (column for batch in batches for column in np.split(batch.stacks, len(batch.known)))
    model = ModelFile.create(
        "network",
        {**settings, "channels": (*OUTLINED, *NEIGHBOURS), "structures": structures},
        model_arrays(network, columns),
        training_data=training_data,
        licence=licence,
    )
    model.save(output)
    checkpoint.unlink()
    return model
