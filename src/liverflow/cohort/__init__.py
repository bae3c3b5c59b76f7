"""Segmenting every scan under a folder, in a way that can be stopped and resumed."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from liverflow.cohort.inputs import Input, find_inputs
from liverflow.cohort.results import ResultFolder
from liverflow.cohort.rows import Row
from liverflow.cohort.runners import Outcomes, Runner, Task
from liverflow.cohort.summary import TABLE_NAME, page_name, write_summary
from liverflow.errors import InputError, OutputError
from liverflow.files import writing
from liverflow.jobs.job import Failure, Job, Recipe, run_job
from liverflow.jobs.workspace import Workspace, claim, marker_name, read_json

# Given the name of a phase, it gives a function of (done, total).
Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass(frozen=True)
class Batch:
    rows: list[Row]  # one for each input, by name
    reused: int  # how many results were there already
    set_aside: list[Path]  # where a table or page that the user had edited now lies


def run_batch(
    root: Path,
    directory: Path,
    recipe: Recipe,
    runner: Runner,
    *,
    progress: Progress = lambda _: nullcontext(lambda done, total: None),
) -> Batch:
    """Bring `directory` up to date with the scans under `root`."""
    _check_folders(root, directory)
    with claim(directory, "batch") as workspace:
        with progress("Reading headers") as advance:
            inputs = find_inputs(root.resolve(), workspace, runner, advance)
        if not inputs:
            raise InputError(f"{root}: no image files or DICOM studies found")
        marker = workspace.directory / marker_name("batch")
        workspace.write_json(marker, read_json(marker) | {"root": str(root.resolve())})
        run = _Run(workspace, recipe, inputs)
        reused = sum(row.folder is not None for row in run.rows)
        try:
            with progress("Segmenting") as advance:
                run.finish(runner, advance)
        finally:
            run.summarise()
        return Batch(run.rows, reused, run.set_aside)


def _check_folders(root: Path, directory: Path) -> None:
    if not os.path.isdir(root):  # noqa: PTH112 - `Path.is_dir` raises without permission
        raise InputError(f"{root}: not a folder that can be read")
    if root.resolve() == directory.resolve():
        raise InputError(f"{directory}: the results need a folder of their own; it may lie inside ROOT")
    marker = read_json(directory / marker_name("batch"))
    with writing(directory):
        for name in (TABLE_NAME, page_name(1)):
            if not marker and (directory / name).exists():
                raise OutputError(f"{directory / name}: a file of your own; choose another output folder")
        # Scans of the same name would replace each other's results. A cohort that has moved is welcome.
        earlier = Path(marker.get("root", root))
        if earlier.exists() and not earlier.samefile(root):
            raise OutputError(f"{directory}: holds the results for {earlier}; choose another output folder")


class _Run:
    def __init__(self, workspace: Workspace, recipe: Recipe, inputs: list[Input]) -> None:
        self._workspace = workspace
        self._recipe = recipe
        self._folders = [ResultFolder(workspace, source, recipe) for source in inputs]
        self.rows = [_first_row(folder) for folder in self._folders]
        self.set_aside: list[Path] = []

    def summarise(self) -> None:
        self.set_aside += write_summary(self._workspace, self.rows, self._recipe)

    def finish(self, runner: Runner, advance: Callable[[int, int], None]) -> None:
        pending = [number for number, row in enumerate(self.rows) if row.status == "pending"]
        if not pending:
            return
        self.summarise()  # a killed run must not leave stale rows
        advance(0, len(pending))
        lost = []
        with closing(self._start(runner, pending)) as outcomes:
            for done, (number, outcome) in enumerate(outcomes, 1):
                self._record(number, outcome)
                if isinstance(outcome, Failure) and outcome.worker_lost:
                    lost.append(number)
                advance(done, len(pending))
        for number in lost:  # once more, alone, as the cause may have been the memory that the others took
            with closing(self._start(runner, [number])) as outcomes:
                for _, outcome in outcomes:
                    self._record(number, outcome)

    def _start(self, runner: Runner, numbers: list[int]) -> Outcomes[Path]:
        def task(source: Input) -> Task[Path]:
            return partial(
                run_job, Job(self._recipe, source.scan, Path(source.name), self._workspace.scratch)
            )

        return runner.run(
            ((number, task(self._folders[number].source)) for number in numbers), count=len(numbers)
        )

    def _record(self, number: int, outcome: Path | Failure) -> None:
        folder = self._folders[number]
        if isinstance(outcome, Failure):
            self.rows[number] = _failed_row(folder.source, outcome.cause)
        else:
            self.rows[number] = folder.accept(outcome)
            shutil.rmtree(outcome, ignore_errors=True)


def _failed_row(source: Input, cause: str) -> Row:
    relative = cause.replace(f"{source.root}{os.sep}", "").replace(f"{source.root}:", ".:")
    return Row(source.name, "failed", cause=relative.removeprefix(f"{Path(source.name)}: "))


def _first_row(folder: ResultFolder) -> Row:
    if folder.source.fault:
        return _failed_row(folder.source, folder.source.fault)
    return folder.settled_row() or Row(folder.source.name, "pending")
