"""Finding files and reading their first bytes. A zip is read in place: nothing is ever extracted."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from liverflow.errors import InputError
from liverflow.readers.refusals import MAX_ZIP_BYTES, printable, refusing


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    size: int
    member: int | None = None  # the entry's index if `path` is a zip, whose names need not be unique
    member_name: str = ""

    @property
    def location(self) -> Path:
        return self.path if self.member is None else Path(f"{self.path}/{printable(self.member_name)}")

    def name_under(self, root: Path) -> str:
        inside = self.location != root and self.location.is_relative_to(root)
        return printable(str(self.location.relative_to(root)) if inside else self.location.name)


class Opener(ExitStack):
    """Reads files, keeping the last zip open."""

    _zip: tuple[Path, ZipFile] | None = None

    def read(self, file: File, limit: int) -> bytes:
        """At most the first `limit` bytes."""
        if file.member is None:
            with file.path.open("rb") as stream:
                return stream.read(min(limit, file.size))
        if self._zip is None or self._zip[0] != file.path:
            self.close()
            self._zip = file.path, self.enter_context(ZipFile(file.path))
        with self._zip[1].open(self._zip[1].infolist()[file.member]) as entry:
            return entry.read(limit)


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def files_in_zip(path: Path) -> list[File]:
    with refusing(path, "a zip"), ZipFile(path) as archive:
        entries = archive.infolist()
    claimed = sum(entry.file_size for entry in entries)
    if claimed > MAX_ZIP_BYTES:
        raise InputError(f"{path}: claims to hold {claimed / 2**30:.0f} GiB, over the limit of 16 GiB")
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path}: is encrypted; unpack it first")
    # Python unpacks the other methods without a bound on memory.
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise InputError(f"{path}: is packed by a method other than deflate; unpack it first")
    return [
        File(path, entry.file_size, index, entry.filename)
        for index, entry in enumerate(entries)
        if not entry.filename.endswith("/") and not any(map(_is_clutter, entry.filename.split("/")))
    ]


def files_in_folder(root: Path, *, nested: bool = True) -> Iterator[File]:
    """Regular files in a fixed order. Links are followed, and each folder is entered once."""
    with refusing(root, "a folder"):
        os.scandir(root).close()
    visited = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if nested and not _is_clutter(name))
        for name in sorted(names):
            if not _is_clutter(name):
                with suppress(OSError):  # a broken link
                    status = (path := Path(folder, name)).stat()
                    if stat.S_ISREG(status.st_mode):
                        yield File(path, status.st_size)


def one_file(path: Path) -> File:
    with refusing(path, "a file"):
        return File(path, path.stat().st_size)


def _is_clutter(name: str) -> bool:
    return name == "__MACOSX" or name.startswith("._")
