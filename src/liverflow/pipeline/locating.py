"""Finding the scan of a stored result again. Wherever it is looked for, only its content confirms it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from liverflow.errors import InputError, ScanMovedError
from liverflow.imaging.volume import Volume
from liverflow.readers import Stack, Study, find_studies, is_image_file, list_stacks
from liverflow.results.exam import OTHER_SERIES
from liverflow.store import places
from liverflow.store.contents import Contents
from liverflow.store.folder import ResultFolder
from liverflow.store.names import is_result_file
from liverflow.system.walk import list_folder, walk

_PARENTS_SEARCHED = 3  # above a result, for a scan that was sent along with it


def find_scan(folder: ResultFolder, at: Path | None = None, contents: Contents | None = None) -> Volume:
    """`at` is that scan, or any folder above it. `contents` is a look that the caller has already taken."""
    contents = contents or folder.look()
    contents.require_result()
    record, tried = contents.record, set()
    for place in _places(folder, contents, at):
        if place not in tried and (scan := _scan_at(place, contents)):
            if contents.scan and scan.source.path and at:
                places.remember({contents.scan.voxels: scan.source.path}, folder.path)
            name = record.input if record and folder.home else None
            return replace(scan, source=replace(scan.source, name=name))
        tried.add(place)
    if record is None or record.synthetic:
        from liverflow.imaging.phantom import synthetic_abdomen

        if contents.is_of(scan := synthetic_abdomen()[0]):
            return scan
    raise ScanMovedError(
        f"{folder.path}: its scan has moved or changed" + (f", and is not in {at}" if at else "")
    )


def _scan_at(place: Path | Study, contents: Contents) -> Volume | None:
    with suppress(InputError, OSError, ValueError):
        # A batch calls a study by its first file, if its folder holds others too.
        if isinstance(place, Path) and place.is_file() and not is_image_file(place):
            place = place if place.suffix.lower() == ".zip" else place.parent
        return stack_of(contents, list_stacks(place))
    return None


def _places(folder: ResultFolder, contents: Contents, at: Path | None) -> Iterator[Path | Study]:
    """The likeliest first."""
    from liverflow.store.collection import Collection

    collection = Collection(folder.home) if folder.home else None
    row_input = collection.input_of(folder) if collection else None
    names = [row_input, contents.record and contents.record.input]
    relative = [Path(name) for name in names if isinstance(name, str) and Path(name).parts]
    if at:
        yield from (at / name for name in relative)
        if at.is_file():
            yield at
    if collection:
        yield from collection.scan_paths(contents.scan, row_input)
    if contents.scan:  # another result may have been made from a copy of the scan
        recalled = places.recalled(contents.scan.voxels, folder.path)
        yield from sorted(recalled, key=lambda path: path.name not in [name.name for name in relative])
    if contents.earlier:
        yield from contents.earlier.places("scan")
    for parent in (Path(), folder.path, *folder.path.resolve().parents[:_PARENTS_SEARCHED]):
        for near in (parent, *map(Path, list_folder(parent).folders)):
            yield from (near / name for name in relative)
    if at and at.is_dir():
        yield from _everything_in(at, {name.name for name in relative})


def _everything_in(top: Path, likely_names: set[str]) -> Iterator[Path | Study]:
    entries = [Path(entry) for listing in walk(top) for entry in (*listing.files, *listing.folders)]
    yield from (path for path in entries if path.name in likely_names)
    yield from (path for path in entries if is_image_file(path) and not is_result_file(path.name))
    with suppress(InputError):
        yield from find_studies(top)


def stack_of(contents: Contents, stacks: Sequence[Stack]) -> Volume | None:
    """The series that the folder's result was made from, if it is among these."""
    if not contents.has_result:
        return None
    alike = [stack for stack in stacks if not stack.refusal]
    if record := contents.record:
        alike = [stack for stack in alike if sorted(stack.shape) == sorted(record.stack.shape)]
        alike = [stack for stack in alike if stack.source.series_uid == record.stack.series_uid] or alike
        alike.sort(key=lambda stack: stack.source.stack_id != record.stack.id)
    return next(filter(contents.is_of, (stack.load() for stack in alike)), None)


def is_second_choice(contents: Contents) -> bool:
    """Whether the folder's series has taken the place of the study's best."""
    return bool(contents.record and any(finding.code == OTHER_SERIES for finding in contents.record.findings))
