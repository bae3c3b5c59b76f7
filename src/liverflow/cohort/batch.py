"""Bringing an output folder up to date with the scans under ROOT."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from liverflow.cohort.inputs import Input, find_inputs
from liverflow.cohort.runners import Runner
from liverflow.errors import ChangedError, InputError, OutputError
from liverflow.files import digest, writing
from liverflow.jobs.job import Failure, Job, Recipe, Unchanged, run_job
from liverflow.store.collection import TABLE_NAME, Collection
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.identity import trails_to
from liverflow.store.rows import Row
from liverflow.store.summary import page_name
from liverflow.store.workspace import claim, read_marker
from liverflow.walk import list_folder

# Given the name of a phase, it gives a function of (done, total).
Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
_LEAST_PUBLISHING_INTERVAL_S = 10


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
    _check_folders(root, directory)
    with claim(directory, "batch") as workspace:
        with progress("Reading headers") as advance:
            inputs = find_inputs(root.resolve(), workspace, runner, advance)
        if not inputs:
            raise InputError(f"{root}: no image files or DICOM studies found")
        run = _Run(Collection(workspace.directory), root.resolve(), recipe, inputs, runner)
        run.check_cohort()
        try:
            with progress("Segmenting") as advance:
                run.finish(advance)
        finally:
            run.publish()
        reused = sum(row.folder is not None for row in run.rows) - len(run.made)
        return Batch(run.rows, reused, run.set_aside)


def _check_folders(root: Path, directory: Path) -> None:
    if not os.path.isdir(root):  # noqa: PTH112 - `Path.is_dir` raises without permission
        raise InputError(f"{root}: not a folder that can be read")
    if root.resolve() == directory.resolve():
        raise InputError(f"{directory}: the results need a folder of their own; it may lie inside ROOT")
    with writing(directory):
        for name in (TABLE_NAME, page_name(1)):
            if not read_marker(directory, "batch") and (directory / name).exists():
                raise OutputError(f"{directory / name}: a file of your own; choose another output folder")


class _Run:
    def __init__(
        self, collection: Collection, root: Path, recipe: Recipe, inputs: list[Input], runner: Runner
    ) -> None:
        self._collection, self._root, self._recipe, self._inputs = collection, root, recipe, inputs
        self._runner = runner
        # A folder is known by the end of its name, as the first release put the scan's parents before that.
        there = {
            entry.name.rpartition("-")[2]: entry.name for entry in list_folder(collection.directory).folders
        }
        names = [there.pop(source.key, source.folder_name) for source in inputs]
        self._folders = [ResultFolder(collection.directory / name) for name in names]
        self._unclaimed = [ResultFolder(collection.directory / name) for name in there.values()]
        self._keys = [digest([source.stamp, repr(source.recipe(recipe))]) for source in inputs]
        earlier = {row.folder: row for row in collection.rows()}
        self.rows = [self._first_row(number, earlier.get(name)) for number, name in enumerate(names)]
        self.made: set[int] = set()
        self.set_aside: list[Path] = []

    def _first_row(self, number: int, earlier: Row | None) -> Row:
        source = self._inputs[number]
        if source.fault:
            return source.row("failed", source.fault)
        if earlier and earlier.job == self._keys[number]:
            return source.relabelled(earlier)
        return source.row()

    def check_cohort(self) -> None:
        """Scans of the same name would replace each other's results. A moved or copied cohort is welcome."""
        earlier = [root for root in self._collection.roots() if root.is_dir()]
        if not earlier or not self._root.is_dir() or any(map(self._root.samefile, earlier)):
            return
        known = [number for number, folder in enumerate(self._folders) if folder.look().record]
        tasks = enumerate(partial(_is_same, self._job(number, {})) for number in known)
        with closing(self._runner.run(tasks, count=len(known))) as outcomes:
            if not known or sum(same is True for _, same in outcomes) <= len(known) / 2:
                raise OutputError(
                    f"{self._collection.directory}: holds the results for {earlier[0]}; "
                    "choose another output folder"
                )

    def publish(self) -> None:
        options = self._recipe.options
        self.rows, set_aside = self._collection.publish(
            self.rows,
            root=None,
            root_trails=trails_to(self._root, self._collection.directory),
            identify=options.identify,
            fat_fraction=bool(options.fat_fraction),
            report="report" in options.formats,
        )
        self.set_aside += set_aside

    def finish(self, advance: Callable[[int, int], None]) -> None:
        if not (pending := [number for number, row in enumerate(self.rows) if row.status == "pending"]):
            return
        looks = (folder.look() for folder in self._unclaimed if folder.home)
        strays = {
            found.record["scan"]["voxels"]: found.path
            for found in looks
            if found.record.get("scan") and found.holds_users_work
        }
        advance(0, len(pending))
        # Once more and alone, as the cause of a lost worker may have been the memory that the others took.
        for number in self._work(pending, strays, advance):
            self._work([number], {}, lambda done, total: None)

    def _work(
        self, numbers: list[int], strays: Mapping[str, Path], advance: Callable[[int, int], None]
    ) -> list[int]:
        """Return those that need another try."""
        again = []
        due = self._publish_now() if len(numbers) > 1 or not self.made else float("inf")
        tasks = ((number, partial(run_job, self._job(number, strays))) for number in numbers)
        with closing(self._runner.run(tasks, count=len(numbers))) as outcomes:
            for done, (number, outcome) in enumerate(outcomes, 1):
                if not self._record(number, outcome):
                    again.append(number)
                advance(done, len(numbers))
                if time.monotonic() > due:
                    due = self._publish_now()
        return again

    def _publish_now(self) -> float:
        """So that a killed run leaves no stale row, and a review can begin. Return when to do so again."""
        started = time.monotonic()
        self.publish()
        return started + max(_LEAST_PUBLISHING_INTERVAL_S, 50 * (time.monotonic() - started))

    def _job(self, number: int, strays: Mapping[str, Path]) -> Job:
        source = self._inputs[number]
        recipe, folder = source.recipe(self._recipe), self._folders[number]
        name = source.name if recipe.options.identify else Path(source.name).name or self._root.name
        return Job(recipe, source.scan, name, folder, source.mask, strays)

    def _record(self, number: int, outcome: Draft | Unchanged | Failure) -> bool:
        """Say whether the scan is settled."""
        source, folder = self._inputs[number], self._folders[number]
        if isinstance(outcome, Failure):
            cause = outcome.cause.replace(f"{self._collection.directory}{os.sep}", "")
            self.rows[number] = source.row("failed", cause)
            return not outcome.worker_lost
        if isinstance(outcome, Draft):
            try:
                folder.commit(outcome)
            except ChangedError:  # by its user, just now
                return False
            self.made.add(number)
        elif outcome.folder != folder.path:
            folder.adopt(outcome.folder)
            return False
        elif not (record := folder.look().record) or not record["scan"]:
            folder.remember_scan(outcome.identity)
        is_final = isinstance(outcome, Draft) or outcome.is_current
        row = replace(source.row(), folder=folder.path.name, job=self._keys[number] * is_final)
        self.rows[number] = row.refreshed(self._collection.directory)
        return True


def _is_same(job: Job, _threads: int) -> bool:
    from liverflow.pipeline.stored import stack_of
    from liverflow.readers import list_stacks

    try:
        return stack_of(job.folder.look(), list_stacks(job.find_scan())) is not None
    except InputError:
        return False
