"""The scans under ROOT: each image file, and each DICOM study wherever its files lie."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from liverflow.cohort.catalogue import Container, Share, look_up, study_key
from liverflow.cohort.runners import Runner
from liverflow.cohort.walk import Listing, list_folder, walk
from liverflow.errors import InputError
from liverflow.jobs.job import Failure
from liverflow.jobs.workspace import Workspace, digest, stamp
from liverflow.readers import Study, find_studies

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

    def scan(self) -> Path | Study:
        """What the readers take. Workers call this, as a whole cohort's paths would not fit in memory."""
        path = self.root / self.name
        if self.shares:
            files = [
                folder / name
                for folder, share in self.shares.items()
                for name in share.names or [entry.name for entry in list_folder(folder).loose]
            ]
            return Study(tuple(files), "", path)
        if not self.study:
            return path
        for study in find_studies(path):
            if study_key(study) == self.study:
                return study
        raise InputError(f"{path}: changed during the run")


def find_inputs(
    root: Path, workspace: Workspace, runner: Runner, progress: Callable[[int, int], None]
) -> list[Input]:
    def name_of(path: Path) -> str:
        return path.relative_to(root).as_posix()

    inputs, containers, zips = [], [], set[Path]()
    for listing in walk(root):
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
            inputs += [Input(root, name_of(path), share.stamp, share.study) for share in shares]
        else:
            for share in shares:
                studies[share.study][path] = share
    for key, all_shares in studies.items():
        for copy in _copies(all_shares):
            state = digest(sorted(share.stamp for share in copy.values()))
            inputs.append(Input(root, name_of(_place(copy)), state, key, copy))
    return sorted(inputs, key=lambda found: (found.name, found.study))


def _images(listing: Listing) -> Iterator[tuple[Path, str]]:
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
