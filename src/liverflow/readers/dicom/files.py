"""Finding files and reading their first bytes. A zip is read in place: nothing is ever extracted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from liverflow.errors import InputError
from liverflow.readers.refusals import MAX_ZIP_BYTES, printable, refusing
from liverflow.system.walk import is_clutter, list_folder, walk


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

    def read(self, limit: int) -> bytes:
        """At most the first `limit` bytes."""
        if self.member is None:
            with self.path.open("rb") as stream:
                return stream.read(min(limit, self.size))
        archive = _archive(self.path)
        with archive.open(archive.infolist()[self.member]) as entry:
            return entry.read(limit)


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def files_in_zip(path: Path, members: Iterable[int] | None = None) -> list[File]:
    with refusing(path, "a zip"):
        entries = _archive(path).infolist()
        chosen = {index: entries[index] for index in (range(len(entries)) if members is None else members)}
    return [
        File(path, entry.file_size, index, entry.filename)
        for index, entry in chosen.items()
        if not entry.filename.endswith("/") and not any(map(is_clutter, entry.filename.split("/")))
    ]


def _archive(path: Path) -> ZipFile:
    state = path.stat()
    return _open_archive(path, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@lru_cache(maxsize=1)
def _open_archive(path: Path, *_state: int) -> ZipFile:
    """The last zip stays open while it is unchanged, so that each of its studies costs only its own files."""
    archive = ZipFile(path)
    entries = archive.infolist()
    claimed = sum(entry.file_size for entry in entries)
    if claimed > MAX_ZIP_BYTES:
        raise InputError(f"{path}: claims to hold {claimed / 2**30:.0f} GiB, over the limit of 16 GiB")
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path}: is encrypted; unpack it first")
    # Python unpacks the other methods without a bound on memory.
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise InputError(f"{path}: is packed by a method other than deflate; unpack it first")
    return archive


def close_zip() -> None:
    """Windows lets nobody delete the zip that was read last, until this is called."""
    _open_archive.cache_clear()


def files_in_folder(root: Path, *, nested: bool = True) -> Iterator[File]:
    listings = walk(root, hidden=True) if nested else [list_folder(root)]
    for listing in listings:
        if fault := listing.faults.get(root):
            raise InputError(f"{root}: {fault}")
        yield from (File(Path(entry), entry.stat().st_size) for entry in listing.files)


def one_file(path: Path) -> File:
    with refusing(path, "a file"):
        return File(path, path.stat().st_size)
