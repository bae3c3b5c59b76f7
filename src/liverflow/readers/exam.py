"""Which series of a study `--series` asks for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from liverflow.errors import InputError
from liverflow.readers.stack import Stack, choose

ALL = "all"


def series_text(series: str | int | Iterable[str | int] | None) -> str | None:
    """One name, names joined by commas, or `all`; from a list as people type it, or as a program has it."""
    if series is None:
        return None
    parts = str(series).split(",") if isinstance(series, str | int) else map(str, series)
    names = list(dict.fromkeys(filter(None, map(str.strip, parts))))
    if not names:
        raise InputError("--series names no series: give one, several with commas between them, or all")
    return ALL if ALL in map(str.lower, names) else ",".join(names)


def names_several(series: str | None) -> bool:
    return series is not None and (series == ALL or "," in series)


def series_asked(stacks: Sequence[Stack], series: str | None) -> list[Stack]:
    """Best first. Where the user names none, those that could take the best one's place follow it."""
    if series is None or series == ALL:
        return usable_with(choose(stacks), stacks)
    named = [choose(stacks, name) for name in series.split(",")]
    if len({(stack.patient_key, stack.study_uid) for stack in named}) > 1:
        raise InputError(f"--series {series}: these are not all of one study")
    return [stack for stack in stacks if stack in named]


def usable_with(first: Stack, stacks: Sequence[Stack]) -> list[Stack]:
    """That one, and then each series of its study that shows anatomy. A damaged one is among them."""

    def is_usable(stack: Stack) -> bool:
        kind, study = stack.kind, (stack.patient_key, stack.study_uid, stack.modality)
        is_copy = kind.uncorrected > first.kind.uncorrected or kind.is_secondary > first.kind.is_secondary
        is_volume = min(stack.shape) > 1 and kind.is_anatomy and kind.dixon_type != "fat"
        return study == (first.patient_key, first.study_uid, first.modality) and is_volume and not is_copy

    return [first, *(stack for stack in stacks if stack is not first and is_usable(stack))]
