"""A user's training run: check the data, hold patients back, train, score."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

import numpy as np

from liverflow.errors import InputError, OutputError, require_extra
from liverflow.evaluation import dice
from liverflow.imaging.ct_window import in_soft_tissue_window
from liverflow.methods.loading import method_for
from liverflow.modelfile import ModelFile, model_path, shipped_model_path
from liverflow.training.accepted import holds_results, read_accepted
from liverflow.training.pairs import Pair, read_pairs

FINE_TUNING_STEPS = 400
FULL_TRAINING_STEPS = 12_000
_OWN_TERMS = "set by the owner of the training scans"

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Plan:
    method: str = "network"
    label: int | Sequence[int] = 1  # several together may be the liver
    start: str = "shipped"  # or "scratch", "imagenet", "open", or the path of a model
    steps: int | None = None
    seed: int = 0
    hold_back: int | None = None  # by default a fifth of the scans, and at least one of two or more
    settings: str | None = None  # the water flow's, as `--settings` takes them


@dataclass(frozen=True)
class HeldBackScore:
    name: str
    dice: float
    dice_before: float | None  # of the model that was fine-tuned


def beats_parent(scores: Sequence[HeldBackScore]) -> bool | None:
    """By the mean Dice, as it is printed. None if there is no parent, or no scan was held back."""
    before = [score.dice_before for score in scores if score.dice_before is not None]
    return round(mean(score.dice for score in scores), 3) > round(mean(before), 3) if before else None


def train(data: Path, output: Path, plan: Plan, *, progress: Progress) -> list[HeldBackScore]:
    """Save a model as `output`, and score it on the scans that it did not see."""
    parent = None
    if plan.method == "network":
        if plan.settings is not None:
            raise InputError("--settings applies only to the water flow")
        require_extra("train", "torch", "onnx", "safetensors", "huggingface_hub")
        parent = _parent_model(plan.start)
    elif plan.start != Plan.start or plan.steps is not None:
        raise InputError("--start and --steps apply only to the network")
    _check_output(output)
    pairs = read_accepted(data) if holds_results(data) else read_pairs(data, label=plan.label)
    if plan.method != "network" and (of_ct := [pair.name for pair in pairs if pair.scan.is_ct]):
        raise InputError(f"{of_ct[0]}: is CT, but the water flow is for MRI alone")
    training, held_back = _split([replace(p, scan=in_soft_tissue_window(p.scan)) for p in pairs], plan)

    if plan.method == "network":
        model = _train_network(training, output, plan, parent, progress)
    else:
        from liverflow.methods.waterflow.settings import SHIPPED, changed
        from liverflow.training.waterflow import train_waterflow

        model = train_waterflow(
            training,
            training_data=_describe(training),
            licence=_OWN_TERMS,
            seed=plan.seed,
            progress=progress,
            settings=changed(SHIPPED, plan.settings or ""),
        )
        model.save(output)
    before = _dice_of(parent, held_back) if parent else [None] * len(held_back)
    names = [pair.name for pair in held_back]
    return [HeldBackScore(*row) for row in zip(names, _dice_of(model, held_back), before, strict=True)]


def _parent_model(start: str) -> ModelFile | None:
    if start in ("scratch", "imagenet"):
        return None
    parent = ModelFile.load(shipped_model_path("network") if start == "shipped" else model_path(start))
    if "weights" not in parent.arrays:
        raise InputError(f"{start}: not a network model")
    return parent


def _check_output(output: Path) -> None:
    if output.exists():
        try:
            ModelFile.load(output)
        except InputError as error:
            raise OutputError(
                f"{output}: exists and is not a liverflow model; choose another name"
            ) from error
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OutputError(f"{output}: cannot be written: {folder} is not a writable folder")


def _split(pairs: Sequence[Pair], plan: Plan) -> tuple[list[Pair], list[Pair]]:
    """Whole subjects are held back until there are enough scans. One subject is always left to train on."""
    count = min(max(len(pairs) // 5, 1), len(pairs) - 1) if plan.hold_back is None else plan.hold_back
    if not 0 <= count < len(pairs):
        raise InputError(f"cannot hold back {count} of {len(pairs)} scans")
    by_subject: dict[str | int, list[int]] = {}
    for number, pair in enumerate(pairs):
        by_subject.setdefault(pair.subject or number, []).append(number)
    subjects, held = list(by_subject.values()), set[int]()
    for drawn in np.random.default_rng(plan.seed).permutation(len(subjects))[:-1]:
        if len(held) < count:
            held.update(subjects[drawn])
    return [p for n, p in enumerate(pairs) if n not in held], [p for n, p in enumerate(pairs) if n in held]


def _describe(pairs: Sequence[Pair]) -> str:
    return f"{len(pairs)} of the user's scans"


def _train_network(
    pairs: Sequence[Pair], output: Path, plan: Plan, parent: ModelFile | None, progress: Progress
) -> ModelFile:
    from liverflow.training.network.architecture import imagenet_weights
    from liverflow.training.network.building import build_model
    from liverflow.training.network.export import stored_weights
    from liverflow.training.network.fitting import (
        FINE_TUNING_RATE,
        FULL_NORMALISING,
        FULL_TRAINING_RATE,
        Schedule,
    )
    from liverflow.training.network.subjects import subject_from_mri

    if parent:
        start = stored_weights(parent)
        schedule = Schedule(plan.steps or FINE_TUNING_STEPS, FINE_TUNING_RATE, plan.seed)
        training_data = f"{parent.provenance.training_data}; fine-tuned on {_describe(pairs)}"
    else:
        start = imagenet_weights() if plan.start == "imagenet" else {}
        schedule = Schedule(
            plan.steps or FULL_TRAINING_STEPS, FULL_TRAINING_RATE, plan.seed, FULL_NORMALISING
        )
        training_data = _describe(pairs)
    shipped = ModelFile.load(shipped_model_path("network"))
    return build_model(
        [subject_from_mri(pair.scan, pair.mask) for pair in pairs],
        schedule,
        output,
        start=start,
        # The shipped calibration is a guess for another model, but an older network's would not fit at all.
        settings=(parent if parent and "interval" in parent.settings else shipped).settings,
        structures=parent.settings.get("structures", ["liver"]) if parent else ["liver"],
        training_data=training_data,
        licence=parent.provenance.licence if parent else _OWN_TERMS,
        progress=progress,
    )


def _dice_of(model: ModelFile, pairs: Sequence[Pair]) -> list[float]:
    method = method_for(model, threads=None)
    return [dice(method.predict(pair.scan).mask, pair.mask) for pair in pairs]
