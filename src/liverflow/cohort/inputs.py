"""The scans under ROOT: each image file, and each DICOM study wherever its files lie."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from liverflow.cohort.catalogue import Container, Share, look_up
from liverflow.cohort.runners import Runner
from liverflow.cohort.sorting import Sorted, loose_files, sorted_folders
from liverflow.files import digest, stamp
from liverflow.jobs.job import Failure, Recipe
from liverflow.readers import Study, image_stem
from liverflow.store.rows import Row
from liverflow.store.workspace import Workspace

_DETACHED_HEADERS = (".mhd", ".nhdr")
_FILES_IN_A_ZIP = 100  # a guess, for the progress bar
_Shares = dict[Path, Share]  # of one study, by folder


@dataclass(frozen=True, slots=True)
class Input:
    root: Path
    name: str  # relative to `root`
    stamp: str = ""  # changes when one of its files does
    study: str = ""  # tells apart the studies of one folder or zip
    shares: _Shares | None = None  # of a study in loose files
    fault: str | None = None  # why it cannot even be tried
    members: Sequence[int] | None = None  # of a study in a zip
    mask: Path | None = None

    @property
    def key(self) -> str:
        """The end of its folder's name. It is independent of the other inputs."""
        return digest([self.name, self.study])[:12]

    @property
    def folder_name(self) -> str:
        """Readable and valid on any file system. The folders above a scan may name the patient."""
        words = re.sub(r"[\W_]+", "-", image_stem(self.name))
        return f"{words[-40:].strip('-') or 'scan'}-{self.key}"

    def recipe(self, common: Recipe) -> Recipe:
        return common

    def row(self, status: str = "pending", cause: str | None = None) -> Row:
        if cause:
            cause = cause.replace(f"{self.root}{os.sep}", "").replace(f"{self.root}:", ".:")
            cause = cause.removeprefix(f"{Path(self.name)}: ")
        return self.relabelled(Row(self.name, status, cause=cause))

    def relabelled(self, row: Row) -> Row:
        return replace(row, input=self.name)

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


def find_inputs(
    root: Path, workspace: Workspace, runner: Runner, progress: Callable[[int, int], None]
) -> list[Input]:
    def name_of(path: Path) -> str:
        return path.relative_to(root).as_posix()

    inputs, containers, zips = [], [], set[Path]()
    for listing in sorted_folders(root):
        inputs += [Input(root, name_of(path), state) for path, state in _images(listing)]
        inputs += [Input(root, name_of(path), fault=fault) for path, fault in listing.faults.items()]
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
    for key, all_shares in studies.items():
        for copy in _copies(all_shares):
            state = digest(sorted(share.stamp for share in copy.values()))
            inputs.append(Input(root, name_of(_place(copy)), state, key, copy))
    return sorted(inputs, key=lambda found: (found.name, found.study))


def _images(listing: Sorted) -> Iterator[tuple[Path, str]]:
    """Each image file and its stamp, which for a detached header covers the data files of its name."""
    namesakes = defaultdict(list)
    for entry in listing.loose if listing.images else ():
        namesakes[entry.name.partition(".")[0]].append(entry)
    for entry in listing.images:
        detached = entry.name.lower().endswith(_DETACHED_HEADERS)
        yield Path(entry), stamp([entry, *(namesakes[entry.name.partition(".")[0]] if detached else ())])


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


def _common_folder(shares: _Shares) -> Path:
    return Path(os.path.commonpath(list(shares)))
