"""Scoring every pair of masks in two folders."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from liverflow.errors import InputError
from liverflow.evaluation.cases import Case, compare
from liverflow.evaluation.metrics import Scores
from liverflow.readers import image_stem, is_image_file
from liverflow.readers.images.formats import without_screenshots
from liverflow.results.record import RESULT_NAME
from liverflow.store.collection import Collection
from liverflow.store.workspace import marker_name
from liverflow.system.cores import usable_cores
from liverflow.system.walk import walk

METRICS = tuple(metric.name for metric in fields(Scores))
_MOST_THREADS = 4  # each holds a few whole volumes
# What each mask may be called: its path under the root and, for a result folder, its scan's path.
Names = dict[Path, list[str]]


@dataclass(frozen=True)
class Spread:
    """A metric over the cases in which it is defined."""

    count: int
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    least: float | None = None
    most: float | None = None

    @classmethod
    def of(cls, values: list[float]) -> Spread:
        if not values:
            return cls(0)
        sd = stdev(values) if len(values) > 1 else None
        return cls(len(values), fmean(values), sd, median(values), min(values), max(values))


@dataclass(frozen=True)
class Evaluation:
    cases: tuple[Case, ...]  # worst first
    without_prediction: tuple[str, ...] = ()
    without_reference: tuple[str, ...] = ()

    def summary(self) -> dict[str, Spread]:
        columns = {name: [getattr(case.scores, name) for case in self.cases] for name in METRICS}
        return {name: Spread.of([v for v in values if v is not None]) for name, values in columns.items()}

    def volume_error_ml(self) -> Spread:
        """Prediction less reference."""
        return Spread.of([ours - theirs for _, ours, theirs in self.volumes_ml()])

    def volumes_ml(self) -> list[tuple[Case, float, float]]:
        """The prediction's and the reference's, for the cases that are not single slices."""
        volumes = ((case, case.prediction_ml, case.reference_ml) for case in self.cases)
        return [
            (case, ours, theirs) for case, ours, theirs in volumes if ours is not None and theirs is not None
        ]

    def notes(self) -> list[str]:
        """What the summary leaves out, in sentences."""
        counts = Counter(note for case in self.cases for note in case.notes)
        notes = [
            note if count == len(self.cases) else f"In {count} of {len(self.cases)} cases: {note}"
            for note, count in counts.most_common()
        ]
        if missing := self.without_prediction:
            mean = sum(case.scores.dice for case in self.cases) / (len(self.cases) + len(missing))
            notes.append(
                f"No prediction for {len(missing)} of the references: {', '.join(missing)}. "
                f"Counting these as Dice 0, the mean Dice is {mean:.3f}."
            )
        if extra := self.without_reference:
            notes.append(f"No reference for {len(extra)} of the predictions: {', '.join(extra)}.")
        return notes


def is_collection(path: Path) -> bool:
    """Whether this is a folder of cases, rather than one mask file or one result folder."""
    return os.path.isdir(path) and not os.path.exists(path / RESULT_NAME)  # noqa: PTH110, PTH112 (never raise)


def compare_folders(
    predictions: Path,
    references: Path,
    *,
    label: int | Sequence[int] | None = None,
    by_slice: bool = False,
    progress: Callable[[int, int], Any] | None = None,
) -> Evaluation:
    """Score the masks that share a name. One error names every pair that cannot be scored."""
    predicted, true = _match(_find(predictions, skip=references), _find(references, skip=predictions))
    names = sorted(predicted.keys() & true.keys())
    if not names:
        raise InputError(
            f"{predictions} and {references} have no name in common "
            f"(the first are {min(predicted)!r} and {min(true)!r})"
        )

    def compare_case(name: str) -> list[Case]:
        return compare(_only(predicted[name]), _only(true[name]), label=label, name=name, by_slice=by_slice)

    cases: list[Case] = []
    faults = []
    pool = ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
    try:
        for done, future in enumerate([pool.submit(compare_case, name) for name in names], 1):
            try:
                cases += future.result()
            except InputError as error:
                faults.append(str(error))
            if progress:
                progress(done, len(names))
    finally:
        pool.shutdown(cancel_futures=True)
    if faults:
        raise InputError(f"{len(faults)} of {len(names)} pairs cannot be scored: " + "; ".join(faults))
    return Evaluation(
        cases=tuple(sorted(cases, key=lambda case: case.scores.dice)),
        without_prediction=tuple(sorted(true.keys() - predicted.keys())),
        without_reference=tuple(sorted(predicted.keys() - true.keys())),
    )


def _find(root: Path, *, skip: Path) -> Names:
    """Mask files and result folders at any depth."""
    found: Names = {}
    skipped = skip.resolve()
    for listing in walk(root):
        folder = listing.folder
        for path, fault in listing.faults.items():
            if path == folder or is_image_file(path):
                raise InputError(f"{path}: {fault}")
        if listing.holds(marker_name("batch")):  # not the leftovers of scans that are gone or have changed
            scans = {folder / row.folder: row.input for row in Collection(folder).rows() if row.folder}
        elif listing.holds(RESULT_NAME):
            scans = {folder: Collection(folder).rows()[0].input}
        else:
            listing.folders[:] = [entry for entry in listing.folders if Path(entry).resolve() != skipped]
            masks = (Path(entry) for entry in listing.files if not entry.name.startswith("."))
            found |= {path: [_name(path.relative_to(root))] for path in masks if is_image_file(path)}
            continue
        listing.folders.clear()
        for result, scan in scans.items():
            found[result] = [_name(result.relative_to(root)), *([_name(Path(scan))] if scan else [])]
    if not found:
        raise InputError(f"{root}: holds no mask files and no result folders")
    return {path: found[path] for path in without_screenshots(found)}


def _name(path: Path) -> str:
    return (path.with_name(image_stem(path)) if is_image_file(path) else path).as_posix()


def _match(predictions: Names, references: Names) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
    """Give each mask the first of its names that the other side knows."""
    true = _by_name(references, {name for names in predictions.values() for name in names})
    # Failing those, a result goes by its scan's bare file name, less nnU-Net's channel number.
    wider = {
        path: names + [name.rpartition("/")[2].removesuffix("_0000") for name in names[1:]]
        for path, names in predictions.items()
    }
    return _by_name(wider, true), true


def _by_name(masks: Names, known: Container[str]) -> dict[str, list[Path]]:
    paths = defaultdict(list)
    for path, names in masks.items():
        paths[next((name for name in names if name in known), names[0])].append(path)
    return paths


def _only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise InputError(f"{' and '.join(map(str, sorted(paths)))}: more than one mask for one case")
    return paths[0]
