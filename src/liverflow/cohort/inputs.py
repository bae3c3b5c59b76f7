"""The scans under ROOT: each image file, and each DICOM study wherever its files lie."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from liverflow.cohort.catalogue import Container, StudyPart, look_up
from liverflow.cohort.runners import Runner
from liverflow.cohort.sorting import DERIVATIVES, loose_files, sorted_folders
from liverflow.errors import InputError
from liverflow.jobs.job import Failure
from liverflow.jobs.settings import JobSettings
from liverflow.readers import Study, image_stem, is_image_file
from liverflow.readers.bids_names import inherited_sidecars
from liverflow.readers.maps import names_a_stack
from liverflow.results.privacy import WITHHELD
from liverflow.store.identity import files_of
from liverflow.store.rows import Row, RowStatus
from liverflow.store.workspace import Workspace
from liverflow.system.files import digest, stamp
from liverflow.system.paths import plain
from liverflow.system.walk import list_folder

_FILES_IN_A_ZIP = 100  # a guess, for the progress bar
_Shares = dict[Path, StudyPart]  # of one study, by folder


@dataclass(frozen=True, slots=True)
class Input:
    root: Path
    name: str  # relative to `root`
    stamp: str = ""  # changes when one of its files does
    study: str = ""  # tells apart the studies of one folder or zip
    shares: _Shares | None = None  # of a study in loose files
    fault: str | None = None  # why it cannot even be tried
    members: Sequence[int] | None = None  # of a study in a zip
    left_out: str | None = None  # why it is no scan
    first_file: str | None = None  # what the table calls a study whose `name` is another study's too
    # What a list or a BIDS data set says of it.
    from_list: bool = False
    shows_folders: bool = True  # a list needs none to tell its rows apart
    subject: str | None = None
    visit: str | None = None
    day: int | None = None  # from the subject's first scan
    mask: Path | None = None
    choices: Mapping[str, Any] = field(default_factory=dict)  # its own `Options`
    listed: dict[str, str] = field(default_factory=dict)  # cells that pass through to the table

    @property
    def key(self) -> str:
        """The end of its folder's name. It is independent of the other inputs."""
        return digest([self.subject, self.visit, "visit"])[:12] if self.from_list else self.path_key

    @property
    def path_key(self) -> str:
        """Its key if it was found in a folder, which is how the first release took a BIDS data set."""
        return digest([self.name, self.study])[:12]

    @property
    def folder_name(self) -> str:
        """Readable and valid on any file system. The folders above a scan may name the patient."""
        words = re.sub(
            r"[\W_]+", "-", f"{self.subject} {self.visit}" if self.from_list else image_stem(self.name)
        )
        return f"{words[-40:].strip('-') or 'scan'}-{self.key}"

    def settings(self, common: JobSettings) -> JobSettings:
        """Its maps already include those of `common`, as `with_maps` has found them."""
        unmasked = {} if self.mask else {"labels": None, "roles": None}
        return replace(common, options=replace(common.options, **{"maps": {}, **unmasked, **self.choices}))

    def job_key(self, common: JobSettings) -> str:
        """Changes when any of its files or options does."""
        files = [
            path for path in (self.mask, *self.choices.get("maps", {}).values()) if isinstance(path, Path)
        ]
        return digest([self.stamp, *map(stamp_of, files), repr(replace(self.settings(common), redo=False))])

    def row(self, status: RowStatus = "pending", cause: str | None = None, shown: str | None = None) -> Row:
        """A row without a result. `shown` is the scan's name as it has passed the gate, if it has."""
        if cause:
            for path in (self.root / self.name, self.mask, *self.choices.get("maps", {}).values()):
                if isinstance(path, Path) and not self._may_show(path):
                    cause = cause.replace(f"{path.parent}{os.sep}", "")
            cause = cause.replace(f"{self.root}{os.sep}", "").replace(f"{self.root}:", ".:")
            cause = (
                plain(cause).removeprefix(f"{Path(self.name)}: ").removeprefix(f"{Path(self.name).name}: ")
            )
        # Only its headers tell whether a study is called after its patient. A list's rows have other names.
        is_unchecked = shown is None and not is_image_file(self.name)
        is_withheld = not self.shows_folders and (is_unchecked or shown == WITHHELD)
        return self.relabelled(Row(WITHHELD if is_withheld else self.name, status, cause=cause))

    def relabelled(self, row: Row) -> Row:
        path, own = self.root / self.name, self.first_file or self.name
        name = own if self._may_show(path) else path.name
        if row.input == WITHHELD:
            name = WITHHELD
        return replace(
            row, input=name, subject=self.subject, visit=self.visit, day=self.day, listed=self.listed
        )

    def _may_show(self, path: Path) -> bool:
        """Whether the table may name the folders on the way there. They often name the patient."""
        return self.shows_folders and path.is_relative_to(self.root) and ".." not in path.parts

    def scan(self) -> Path | Study:
        """What the readers take. Workers call this, as a whole cohort's paths would not fit in memory."""
        path = self.root / self.name
        if self.shares:
            files = [
                folder / name
                for folder, share in self.shares.items()
                for name in share.names or [entry.name for entry in loose_files(folder)]
            ]
            return Study(tuple(files), "", path)
        return Study((path,), "", path, members=tuple(self.members)) if self.members else path


def stamp_of(path: Path) -> str:
    """One DICOM file stands for its series, which lies beside it."""
    is_slice = path.is_file() and not is_image_file(path) and path.suffix.lower() != ".zip"
    if is_slice:
        return stamp(list_folder(path.parent).files)
    inherited = [each for each in inherited_sidecars(path) if each.stem != image_stem(path)]
    return stamp([*files_of(path), *inherited])


def with_maps(inputs: list[Input], maps: Mapping[str, object]) -> list[Input]:
    """`--map` for each scan: a stack of its study, or a file in its folder or beside it, if there is one."""
    if not maps:
        return inputs
    found = [{name: _map_of(source, str(image)) for name, image in maps.items()} for source in inputs]
    taken = {image for images in found for image in images.values()}
    completed = []
    for source, images in zip(inputs, found, strict=True):
        own = {name: image for name, image in images.items() if image} | source.choices.get("maps", {})
        left_out = "map" if source.root / source.name in taken and not source.from_list else source.left_out
        completed.append(replace(source, choices={**source.choices, "maps": own}, left_out=left_out))
    scans = [source for source in completed if not source.left_out and not source.fault]
    for name, image in maps.items():
        files = [path for source in scans if isinstance(path := source.choices["maps"].get(name), Path)]
        if len(set(files)) < len(files):
            raise InputError(
                f"--map {name}={image} is the same file for several scans: put {{stem}} in its name"
            )
        if scans and not any(name in source.choices["maps"] for source in scans):
            raise InputError(f"--map {name}={image}: no scan has such a file beside it")
    return completed


def _map_of(source: Input, pattern: str) -> str | Path | None:
    scan = source.root / source.name
    if names_a_stack(pattern):
        return None if is_image_file(scan) else pattern
    for word, value in (("stem", image_stem(scan)), ("subject", source.subject), ("visit", source.visit)):
        pattern = pattern.replace(f"{{{word}}}", value or "")
    paths = (Path(os.path.normpath(folder / pattern)) for folder in (scan, scan.parent, Path.cwd()))
    return next((path for path in paths if os.path.exists(path)), None)  # noqa: PTH110 - never raises


def find_inputs(
    root: Path, workspace: Workspace, runner: Runner, progress: Callable[[int, int], None]
) -> list[Input]:
    def name_of(path: Path) -> str:
        return path.relative_to(root).as_posix()

    inputs, containers, zips = [], [], set[Path]()
    pictures: list[Path] = []
    for listing in sorted_folders(root):
        pictures += map(Path, listing.pictures)
        inputs += [Input(root, name_of(path), stamp_of(path)) for path in map(Path, listing.images)]
        inputs += [Input(root, name_of(path), fault=fault) for path, fault in listing.faults.items()]
        inputs += [Input(root, name_of(path), left_out=DERIVATIVES) for path in listing.derivatives]
        containers += [Container(Path(entry), stamp([entry]), _FILES_IN_A_ZIP) for entry in listing.zips]
        zips.update(map(Path, listing.zips))
        if listing.loose:
            containers.append(Container(listing.folder, stamp(listing.loose), len(listing.loose)))

    studies: dict[str, _Shares] = defaultdict(dict)
    for path, shares in sorted(look_up(containers, workspace, runner, progress).items()):
        if isinstance(shares, Failure):
            inputs.append(Input(root, name_of(path), fault=shares.cause))
        elif path in zips:
            inputs += [
                Input(root, name_of(path), share.stamp, share.study, members=share.members)
                for share in shares
            ]
        else:
            for share in shares:
                studies[share.study][path] = share
    copies = [(key, copy) for key, all_shares in studies.items() for copy in _copies(all_shares)]
    places = Counter(_place(copy) for _, copy in copies)
    for key, copy in copies:
        state = digest(sorted(share.stamp for share in copy.values()))
        first_file = name_of(_first_file(copy)) if places[_place(copy)] > 1 else None
        inputs.append(Input(root, name_of(_place(copy)), state, key, copy, first_file=first_file))
    # Beside volumes, pictures are screenshots and a viewer's icons.
    left_out = "picture" if any(not (found.left_out or found.fault) for found in inputs) else None
    inputs += [Input(root, name_of(path), stamp([path]), left_out=left_out) for path in pictures]
    return sorted(inputs, key=lambda found: (found.name, found.study))


def _copies(shares: _Shares) -> list[_Shares]:
    """A study spread over folders is one input, but each whole copy of it is an input of its own."""
    depth = len(_common_folder(shares).parts)
    branches: dict[tuple[str, ...], _Shares] = defaultdict(dict)
    for folder, share in shares.items():
        branches[folder.parts[: depth + 1]][folder] = share
    contents = {frozenset(share.first_instance for share in branch.values()) for branch in branches.values()}
    if len(branches) == 1 or len(contents) > 1:
        return [shares]
    return [copy for branch in branches.values() for copy in _copies(branch)]


def _place(shares: _Shares) -> Path:
    """The study's folder, or its first file where the folder holds other studies too."""
    (folder, share), *others = shares.items()
    return folder / share.names[0] if share.names and not others else _common_folder(shares)


def _first_file(shares: _Shares) -> Path:
    folder, share = next(iter(shares.items()))
    return folder / (share.names[0] if share.names else loose_files(folder)[0].name)


def _common_folder(shares: _Shares) -> Path:
    return Path(os.path.commonpath(list(shares)))
