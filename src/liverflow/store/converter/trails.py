"""Release 0.2.0 stored a path as a trail: the first three digits of a hash for each name in it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from liverflow.results.record import converted
from liverflow.system.files import checksum, read_json

_HINT_DIGITS = 3


def follow(trails: Iterable[str], start: Path) -> Iterator[Path]:
    """Every path that fits. Hints are short, so only its content can confirm one."""
    for trail in trails:
        paths = [start.resolve()]
        for step in Path(trail).parts:
            paths = [found for path in paths for found in _steps(path, step)]
        yield from paths


def _steps(folder: Path, step: str) -> list[Path]:
    if not step.isalnum():
        return [Path(os.path.normpath(folder / step))]
    try:
        names = os.listdir(folder)  # noqa: PTH208 - quicker
    except (OSError, ValueError):
        return []
    return [folder / name for name in names if checksum(os.fsencode(name))[:_HINT_DIGITS] == step]


def earlier_roots(marker: Path) -> Iterator[Path]:
    """Where a batch's ROOT or list may be, by the marker that an earlier release wrote."""
    stored = read_json(marker)
    yield from follow(converted(stored.get("root_trails"), list[str]) or (), marker.parent)
    if root := converted(stored.get("root"), str):
        yield Path(root)
