"""Bringing an output folder up to date with the scans in a folder, a BIDS data set or a list."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from msgspec import to_builtins

from liverflow.cohort.bids import is_bids, read_bids
from liverflow.cohort.inputs import Input, find_inputs, with_maps
from liverflow.cohort.interrupts import uninterrupted
from liverflow.cohort.listing import read_list
from liverflow.cohort.runners import Runner
from liverflow.cohort.stations import images_with_liver
from liverflow.cohort.visits import with_visits
from liverflow.errors import ChangedError, InputError, InUseError, OutputError
from liverflow.jobs.job import Displaced, Failure, Job, NoScan, Outcome, run_job
from liverflow.jobs.settings import JobSettings
from liverflow.pipeline.locating import stack_of
from liverflow.pipeline.stored import follow_lesions
from liverflow.readers import list_stacks
from liverflow.results.privacy import WITHHELD
from liverflow.store.agreement import disagreement
from liverflow.store.collection import Collection
from liverflow.store.copies import Copy, is_outdone
from liverflow.store.derivative import take_edited_copies
from liverflow.store.folder import Draft, ResultFolder, copies_among
from liverflow.store.index import page_name
from liverflow.store.rows import LEFT_OUT, TABLE_NAME, WITHHELD_FOLDER, Row
from liverflow.store.terms import terms_of
from liverflow.store.workspace import Workspace, claim, read_marker
from liverflow.system.files import writing
from liverflow.system.paths import plain
from liverflow.system.walk import list_folder

# Given the name of a phase, it gives a function of (done, total).
Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass(frozen=True)
class Batch:
    rows: list[Row]  # one for each input, by name
    reused: int  # how many results were there already
    set_aside: list[Path]  # where a table or page that the user had edited now lies
    left_out: list[Row]  # what is no scan, with the reason as its cause


def run_batch(
    root: Path,
    directory: Path,
    settings: JobSettings,
    runner: Runner,
    *,
    progress: Progress = lambda _: nullcontext(lambda done, total: None),
    adjust: Callable[[list[Input], Workspace], list[Input]] = lambda inputs, _: inputs,
    least_publishing_interval_s: float = 10,
) -> Batch:
    """`adjust` may change the inputs that were found, as to give each its own options."""
    _check_folders(root, directory)
    with claim(directory, "batch") as workspace:
        with progress("Reading headers") as advance:
            inputs = adjust(_inputs(root.resolve(), workspace, runner, advance), workspace)
        if root.is_file() and not settings.options.identify:
            inputs = [replace(source, shows_folders=False) for source in inputs]
        if is_bids(root):
            settings = replace(
                settings, options=replace(settings.options, formats=(*settings.options.formats, "nifti"))
            )
        if (settings.options.labels or settings.options.roles) and not any(source.mask for source in inputs):
            raise InputError(f"{root}: names no mask, and --label and --role are for the masks of a list")
        inputs = with_maps(inputs, settings.options.maps)
        # With `--identify`, the tables call a subject by the patient's ID, and a visit by its date.
        inputs = with_visits(inputs, workspace, name_subjects=not settings.options.identify)
        collection = Collection(workspace.directory)
        run = _Run(collection, root.resolve(), settings, inputs, runner, least_publishing_interval_s)
        run.check_for_scans(root)
        run.check_cohort()
        try:
            with progress("Segmenting") as advance:
                run.finish(advance)
        finally:
            run.publish()
        if follow_lesions(collection, run.rows):
            run.publish()
        reused = sum(row.folder is not None for row in run.rows) - len(run.made)
        run.check_for_scans(root)
        rows = [row for row in collection.shown(run.rows) if row.status != LEFT_OUT]
        return Batch(rows, reused, run.set_aside, [row for row in run.rows if row.status == LEFT_OUT])


def _inputs(
    root: Path, workspace: Workspace, runner: Runner, advance: Callable[[int, int], None]
) -> list[Input]:
    if root.is_file():
        return read_list(root)
    if is_bids(root):
        return read_bids(root, partial(images_with_liver, workspace=workspace, runner=runner))
    return find_inputs(root, workspace, runner, advance)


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
        self,
        collection: Collection,
        root: Path,
        settings: JobSettings,
        inputs: list[Input],
        runner: Runner,
        least_publishing_interval_s: float,
    ) -> None:
        self._collection, self._root, self._settings, self._inputs = collection, root, settings, inputs
        self._runner, self._least_publishing_interval_s = runner, least_publishing_interval_s
        # A folder is known by the end of its name, as the first release put the scan's parents before that.
        there = {
            entry.name.rpartition("-")[2]: entry.name for entry in list_folder(collection.directory).folders
        }
        names = [
            there.pop(source.key, "") or there.pop(source.path_key, source.folder_name) for source in inputs
        ]
        self._folders = [ResultFolder(collection.directory / name) for name in names]
        self._keys = [""] * len(inputs)
        self.set_aside = (
            take_edited_copies(collection.directory, collection.all_rows()) if is_bids(root) else []
        )
        earlier = {(row.folder or row.input, row.job): row for row in collection.all_rows() if row.job}
        self.rows = [self._first_row(number, earlier) for number in range(len(inputs))]
        self.made: set[int] = set()
        self._due = 0.0  # when to publish next
        self._displaced: dict[int, str] = {}  # the digests of the scans whose folders hold work on another
        self._copies: dict[str, list[Copy]] = {}  # the folders with a person's work, by their scan's digest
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
            key = self._keys[number] = source.job_key(self._settings)
        except (InputError, OSError) as error:  # of its own options or files
            return source.row("failed", str(error))
        row = earlier.get((self._folders[number].path.name, key)) or earlier.get((source.name, key))
        if row is None or (self._settings.redo and row.model_version != self._settings.model_version):
            return source.row()
        return source.row() if disagreement(row, self._settings.table_model) else source.relabelled(row)

    def check_for_scans(self, root: Path) -> None:
        if all(row.status == LEFT_OUT for row in self.rows):
            cause = "only maps, masks or derivatives" if self.rows else "no image files or DICOM studies"
            raise InputError(f"{root}: {'lists no scans' if root.is_file() else f'{cause} found'}")

    def check_cohort(self) -> None:
        """Scans of the same name would replace each other's results. A moved or copied cohort is welcome."""
        earlier = [root for root in self._collection.roots() if root.is_dir()][:1]
        if not earlier or not self._root.is_dir() or any(map(self._root.samefile, earlier)):
            return
        known = [n for n, folder in enumerate(self._folders) if self._keys[n] and folder.look().has_result]
        tasks = enumerate(partial(_is_same, self._job(number)) for number in known)
        with closing(self._runner.run(tasks, count=len(known))) as outcomes:
            if not known or sum(same is True for _, same in outcomes) <= len(known) / 2:
                raise OutputError(
                    f"{self._collection.directory}: holds the results for {earlier[0]}; "
                    "choose another output folder"
                )

    def publish(self) -> None:
        options, directory = self._settings.options, self._collection.directory.resolve()
        way = Path(os.path.relpath(self._root, directory) if self._root.drive == directory.drive else "")
        self.rows, set_aside = self._collection.publish(
            self.rows,
            root=None,
            model=to_builtins(self._settings.table_model),
            identify=options.identify,
            fat_fraction=bool(options.fat_fraction),
            report="report" in options.formats,
            bids=is_bids(self._root),
            raw_link=way.as_posix() if set(way.parts) == {".."} else None,
        )
        self.set_aside += set_aside
        rows = zip(self.rows, self._inputs, strict=True)
        self._collection.remember(
            self._root, {row.scan: each.root / each.name for row, each in rows if row.scan}
        )

    def finish(self, advance: Callable[[int, int], None]) -> None:
        self._find_copies()
        if not (pending := [number for number, row in enumerate(self.rows) if row.status == "pending"]):
            return
        # A result that may only need a look is not kept from its reviewer behind the new scans.
        pending.sort(key=lambda number: not self._folders[number].path.exists())
        advance(0, len(pending))
        self._due = self._publish_now()
        again = self._work(pending, advance)
        # Only now is every row's scan known, and so whose work each folder holds.
        again += self._make_room()
        again += self._find_copies()
        self._work(sorted(set(again) - self._lost))
        # Once more and alone, as the cause of a lost worker may have been the memory that the others took.
        for number in sorted(self._lost):
            self._work([number])
        self._hand_over_unsaved()

    def _find_copies(self) -> list[int]:
        """Note every folder with a person's work. Return the rows that another's work outdoes: they wait."""
        self._copies = copies_among(self._without_row())
        for row, folder, source in zip(self.rows, self._folders, self._inputs, strict=True):
            if row.scan and row.deeds and not source.mask:  # two listed masks of one scan are two results
                copy = Copy(folder.path, frozenset(row.deeds), has_row=True)
                self._copies.setdefault(row.scan, []).append(copy)
        outdone = [
            number
            for number, row in enumerate(self.rows)
            if row.scan in self._copies
            and is_outdone(
                Copy(self._folders[number].path, frozenset(row.deeds)), self._copies_for(number)[row.scan]
            )
        ]
        for number in outdone:
            self.rows[number] = self._inputs[number].row()
        return outdone

    def _copies_for(self, number: int) -> dict[str, list[Copy]]:
        if not self._inputs[number].mask:
            return self._copies
        return {scan: [copy for copy in copies if not copy.has_row] for scan, copies in self._copies.items()}

    def _without_row(self) -> list[ResultFolder]:
        """Renamed and copied folders, and those of scans that are gone."""
        own = {folder.path.name for folder in self._folders}
        entries = list_folder(self._collection.directory).folders
        return [ResultFolder(Path(entry)) for entry in entries if entry.name not in own]

    def _make_room(self) -> list[int]:
        """Free the folders that hold work on another scan than their row's. Return those rows.

        A correction that no row would take over stays where it is, lest it be forgotten.
        """
        scans, freed = {*self._displaced.values(), *(row.scan for row in self.rows)}, []
        for number in self._displaced:
            contents = self._folders[number].look()
            if contents.is_corrected_or_accepted and not (contents.scan and contents.scan.voxels in scans):
                self.rows[number] = self._inputs[number].row("failed", _own_work(contents.path))
            else:
                self._folders[number].set_aside()
                freed.append(number)
        return freed

    def _hand_over_unsaved(self) -> None:
        """Unsaved edits go where their scan's history has gone."""
        folders = {row.scan: folder for row, folder in zip(self.rows, self._folders, strict=True) if row.scan}
        for other in self._without_row():
            if other.unsaved_path.exists() and (scan := other.look().scan) and scan.voxels in folders:
                folders[scan.voxels].take_unsaved(other.path)

    def _work(self, numbers: list[int], advance: Callable[[int, int], None] = lambda *_: None) -> list[int]:
        """Return those that need another try."""
        again: list[int] = []
        if not numbers:
            return again
        tasks = ((number, partial(run_job, self._job(number))) for number in numbers)
        with closing(self._runner.run(tasks, count=len(numbers))) as outcomes:
            for done, (number, outcome) in enumerate(outcomes, 1):
                with uninterrupted():  # or the table could miss a result that was just stored
                    try:
                        self._record(number, outcome)
                    except ChangedError:  # by its user, just now
                        again.append(number)
                advance(done, len(numbers))
                if time.monotonic() > self._due or done == 1 < len(numbers):  # a review can begin with one
                    self._due = self._publish_now()
        return again

    def _publish_now(self) -> float:
        """So that a killed run leaves no stale row, and a review can begin. Return when to do so again."""
        started = time.monotonic()
        self.publish()
        return started + max(self._least_publishing_interval_s, 50 * (time.monotonic() - started))

    def _job(self, number: int) -> Job:
        source = self._inputs[number]
        settings, folder = source.settings(self._settings), self._folders[number]
        name = plain(source.name) if settings.options.identify else Path(source.name).name or self._root.name
        copies = self._copies_for(number)
        return Job(settings, source.scan, name, folder, source.mask, not source.from_list, copies)

    def _record(self, number: int, outcome: Outcome) -> None:
        source = self._inputs[number]
        if isinstance(outcome, Failure):
            cause = outcome.cause.replace(f"{self._collection.directory}{os.sep}", "")
            self.rows[number] = source.row("failed", cause, outcome.name)
            if outcome.worker_lost:
                self._lost.add(number)
        elif isinstance(outcome, Displaced):
            self._displaced[number] = outcome.voxels
        elif isinstance(outcome, NoScan):
            self.rows[number] = replace(source.row(LEFT_OUT, outcome.role), job=self._keys[number])
        elif isinstance(outcome, Draft):
            folder = self._folders[number]
            if outcome.record.input == WITHHELD and not source.from_list and not folder.path.exists():
                folder = ResultFolder(folder.path.with_name(WITHHELD_FOLDER + source.key))
                self._folders[number] = folder
            try:
                folder.commit(outcome)
            except InUseError as error:  # the folder is as it was, and the other scans need not wait
                return self._record(number, Failure(str(error)))
            self.made.add(number)
            self._read_row(number, is_current=True)
        else:
            self._read_row(number, is_current=outcome.is_current)

    def _read_row(self, number: int, *, is_current: bool) -> None:
        source = self._inputs[number]
        row = replace(
            source.row(shown=source.name),
            folder=self._folders[number].path.name,
            asked=terms_of(source.settings(self._settings).options),
            job=self._keys[number] if is_current else "",
        )
        self.rows[number] = source.relabelled(row.refreshed(self._collection.directory))


def _own_work(folder: Path) -> str:
    return f"{folder.name} holds your own work, but the scan has changed: move it away to run again"


def _is_same(job: Job, _threads: int) -> bool:
    try:
        return stack_of(job.folder.look(), list_stacks(job.find_scan())) is not None
    except InputError:
        return False
