"""Bringing an output folder up to date with the scans in a folder, a BIDS data set or a list."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from liverflow.cohort.bids import is_bids, read_bids
from liverflow.cohort.inputs import Input, find_inputs, with_maps
from liverflow.cohort.interrupts import uninterrupted
from liverflow.cohort.listing import read_list
from liverflow.cohort.runners import Runner
from liverflow.errors import ChangedError, InputError, OutputError
from liverflow.jobs.job import Displaced, Failure, Job, NoScan, Outcome, Recipe, run_job
from liverflow.pipeline.stored import stack_of
from liverflow.readers import list_stacks
from liverflow.results.privacy import WITHHELD
from liverflow.store.collection import Collection
from liverflow.store.derivative import take_edited_copies
from liverflow.store.folder import Draft, ResultFolder
from liverflow.store.identity import trails_to
from liverflow.store.index import page_name
from liverflow.store.rows import LEFT_OUT, TABLE_NAME, WITHHELD_FOLDER, Row
from liverflow.store.workspace import Workspace, claim, read_marker
from liverflow.system.files import writing
from liverflow.system.walk import list_folder

# Given the name of a phase, it gives a function of (done, total).
Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
_LEAST_PUBLISHING_INTERVAL_S = 10


@dataclass(frozen=True)
class Batch:
    rows: list[Row]  # one for each input, by name
    reused: int  # how many results were there already
    set_aside: list[Path]  # where a table or page that the user had edited now lies
    left_out: list[Row]  # what is no scan, with the reason as its cause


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
            inputs = _inputs(root.resolve(), workspace, runner, advance)
        if root.is_file() and not recipe.options.identify:
            inputs = [replace(source, shows_folders=False) for source in inputs]
        if is_bids(root):
            recipe = replace(
                recipe, options=replace(recipe.options, formats=(*recipe.options.formats, "nifti"))
            )
        inputs = with_maps(inputs, recipe.options.maps)
        run = _Run(Collection(workspace.directory), root.resolve(), recipe, inputs, runner)
        run.check_for_scans(root)
        run.check_cohort()
        try:
            with progress("Segmenting") as advance:
                run.finish(advance)
        finally:
            run.publish()
        reused = sum(row.folder is not None for row in run.rows) - len(run.made)
        run.check_for_scans(root)
        rows = [row for row in run.rows if row.status != LEFT_OUT]
        return Batch(rows, reused, run.set_aside, [row for row in run.rows if row.status == LEFT_OUT])


def _inputs(
    root: Path, workspace: Workspace, runner: Runner, advance: Callable[[int, int], None]
) -> list[Input]:
    if root.is_file():
        return read_list(root)
    return read_bids(root) if is_bids(root) else find_inputs(root, workspace, runner, advance)


def _check_folders(root: Path, directory: Path) -> None:
    is_list = root.suffix.lower() in (".csv", ".tsv", ".txt")
    if not (os.path.isdir(root) or (is_list and os.path.isfile(root))):  # noqa: PTH112, PTH113 - never raise
        raise InputError(f"{root}: not a folder or a CSV list that can be read")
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
        names = [
            there.pop(source.key, "") or there.pop(source.path_key, source.folder_name) for source in inputs
        ]
        self._folders = [ResultFolder(collection.directory / name) for name in names]
        self._unclaimed = [ResultFolder(collection.directory / name) for name in there.values()]
        self._keys = [""] * len(inputs)
        self.set_aside = (
            take_edited_copies(collection.directory, collection.all_rows()) if is_bids(root) else []
        )
        earlier = {(row.folder or row.input, row.job): row for row in collection.all_rows() if row.job}
        self.rows = [self._first_row(number, earlier) for number in range(len(inputs))]
        self.made: set[int] = set()
        self._due = 0.0  # when to publish next
        self._displaced: dict[int, str] = {}  # the digests of the scans whose folders hold work on another
        self._lost: set[int] = set()  # those whose worker ended

    def _first_row(self, number: int, earlier: Mapping[tuple[str, str], Row]) -> Row:
        source = self._inputs[number]
        if source.left_out or source.fault:
            return (
                source.row(LEFT_OUT, source.left_out)
                if source.left_out
                else source.row("failed", source.fault)
            )
        try:
            key = self._keys[number] = source.job_key(self._recipe)
        except (InputError, OSError) as error:  # of its own options or files
            return source.row("failed", str(error))
        row = earlier.get((self._folders[number].path.name, key)) or earlier.get((source.name, key))
        if row is None or (self._recipe.redo and row.model_version != self._recipe.model_version):
            return source.row()
        return source.relabelled(row)

    def check_for_scans(self, root: Path) -> None:
        if all(row.status == LEFT_OUT for row in self.rows):
            cause = "only maps, masks or derivatives" if self.rows else "no image files or DICOM studies"
            raise InputError(f"{root}: {'lists no scans' if root.is_file() else f'{cause} found'}")

    def check_cohort(self) -> None:
        """Scans of the same name would replace each other's results. A moved or copied cohort is welcome."""
        earlier = [root for root in self._collection.roots() if root.is_dir()]
        if not earlier or not self._root.is_dir() or any(map(self._root.samefile, earlier)):
            return
        known = [n for n, folder in enumerate(self._folders) if self._keys[n] and folder.look().record]
        tasks = enumerate(partial(_is_same, self._job(number)) for number in known)
        with closing(self._runner.run(tasks, count=len(known))) as outcomes:
            if not known or sum(same is True for _, same in outcomes) <= len(known) / 2:
                raise OutputError(
                    f"{self._collection.directory}: holds the results for {earlier[0]}; "
                    "choose another output folder"
                )

    def publish(self) -> None:
        options, directory = self._recipe.options, self._collection.directory.resolve()
        way = Path(os.path.relpath(self._root, directory) if self._root.drive == directory.drive else "")
        self.rows, set_aside = self._collection.publish(
            self.rows,
            root=None,
            root_trails=trails_to(self._root, directory),
            identify=options.identify,
            fat_fraction=bool(options.fat_fraction),
            report="report" in options.formats,
            bids=is_bids(self._root),
            raw_link=way.as_posix() if set(way.parts) == {".."} else None,
        )
        self.set_aside += set_aside

    def finish(self, advance: Callable[[int, int], None]) -> None:
        if not (pending := [number for number, row in enumerate(self.rows) if row.status == "pending"]):
            return
        strays = {
            scan: folder.path for folder in self._unclaimed if folder.home and (scan := _work_on(folder))
        }
        advance(0, len(pending))
        self._due = self._publish_now()
        again = self._work(pending, advance, strays=strays, may_be_displaced=True)
        self._work(sorted({*again, *self._reunite()} - self._lost))
        # Once more and alone, as the cause of a lost worker may have been the memory that the others took.
        for number in sorted(self._lost):
            self._work([number])

    def _reunite(self) -> list[int]:
        """Bring the user's work to the row that now has its scan. Return the rows whose folders changed."""
        if not self._displaced:
            return []
        moved, takers = [], defaultdict(list)
        for number, row in enumerate(self.rows):
            takers[self._displaced.get(number) or row.scan].append(number)
        for number in self._displaced:
            folder = self._folders[number]
            while (scan := _work_on(folder)) and scan != self._displaced[number]:
                lacking = (other for other in takers[scan] if _work_on(self._folders[other]) != scan)
                if (other := next(lacking, None)) is None:
                    break
                with uninterrupted():
                    folder.exchange(self._folders[other])
                    self.rows[other] = self._inputs[other].row()
                moved.append(other)
        return moved

    def _work(
        self, numbers: list[int], advance: Callable[[int, int], None] = lambda *_: None, **moves: Any
    ) -> list[int]:
        """Return those that need another try."""
        again: list[int] = []
        if not numbers:
            return again
        tasks = ((number, partial(run_job, self._job(number, **moves))) for number in numbers)
        with closing(self._runner.run(tasks, count=len(numbers))) as outcomes:
            for done, (number, outcome) in enumerate(outcomes, 1):
                with uninterrupted():  # or the table could miss a result that was just stored
                    if not self._record(number, outcome):
                        again.append(number)
                advance(done, len(numbers))
                if time.monotonic() > self._due:
                    self._due = self._publish_now()
        return again

    def _publish_now(self) -> float:
        """So that a killed run leaves no stale row, and a review can begin. Return when to do so again."""
        started = time.monotonic()
        self.publish()
        return started + max(_LEAST_PUBLISHING_INTERVAL_S, 50 * (time.monotonic() - started))

    def _job(self, number: int, **moves: Any) -> Job:
        source = self._inputs[number]
        recipe, folder = source.recipe(self._recipe), self._folders[number]
        name = source.name if recipe.options.identify else Path(source.name).name or self._root.name
        return Job(recipe, source.scan, name, folder, source.mask, not source.from_list, **moves)

    def _record(self, number: int, outcome: Outcome) -> bool:
        """Say whether the scan is settled."""
        source, folder = self._inputs[number], self._folders[number]
        if isinstance(outcome, Failure):
            cause = outcome.cause.replace(f"{self._collection.directory}{os.sep}", "")
            self.rows[number] = source.row("failed", cause)
            if outcome.worker_lost:
                self._lost.add(number)
            return True
        if isinstance(outcome, Displaced):
            self._displaced[number] = outcome.voxels
            return False
        if isinstance(outcome, NoScan):
            self.rows[number] = replace(source.row(LEFT_OUT, outcome.role), job=self._keys[number])
            return True
        if isinstance(outcome, Draft):
            if outcome.record["input"] == WITHHELD and not source.from_list and not folder.path.exists():
                folder = ResultFolder(folder.path.with_name(WITHHELD_FOLDER + source.key))
                self._folders[number] = folder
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


def _work_on(folder: ResultFolder) -> str | None:
    """The digest of the scan, if the folder holds work of the user's that must follow it."""
    found = folder.look()
    return found.record["scan"]["voxels"] if found.record.get("scan") and found.follows_its_scan else None


def _is_same(job: Job, _threads: int) -> bool:
    try:
        return stack_of(job.folder.look(), list_stacks(job.find_scan())) is not None
    except InputError:
        return False
