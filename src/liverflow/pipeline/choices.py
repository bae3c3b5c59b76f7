"""A run's options as a history stores them, and back. A file goes by its content, and is looked for again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import structs

from liverflow.pipeline.options import Options
from liverflow.readers.exam import names_several
from liverflow.results.record import ImageFile, StoredImage, StoredOptions
from liverflow.store import places
from liverflow.store.contents import Contents
from liverflow.store.identity import content_of, files_of
from liverflow.system.walk import list_folder

_NAMING_IMAGES = ("fat_fraction", "maps")


@dataclass(frozen=True)
class Choices:
    """Options, with what a history and the user's state folder keep of them."""

    options: Options
    stored: StoredOptions
    paths: Mapping[str, Path]  # of the files that they name, by digest
    lost: tuple[str, ...] = ()  # the names of the images that could not be found again

    @classmethod
    def of(cls, options: Options) -> "Choices":
        values = {name: getattr(options, name) for name in StoredOptions.__struct_fields__}
        paths: dict[str, Path] = {}
        for name in _NAMING_IMAGES:
            if isinstance(images := values[name], Mapping):
                values[name] = {key: _stored(image) for key, image in images.items()}
                files = {key: each for key, each in values[name].items() if isinstance(each, ImageFile)}
                paths |= {file.digest: Path(images[key]) for key, file in files.items()}
        values["series"] = options.series if names_several(options.series) else None
        values["roles"] = {int(label): role for label, role in (options.roles or {}).items()} or None
        return cls(options, StoredOptions(**values), paths)

    @classmethod
    def recalled(cls, stored: StoredOptions, contents: Contents, scan: Path | None) -> "Choices":
        """`scan` is where the scan lies now."""
        values, paths, lost = structs.asdict(stored), {}, []
        for name in _NAMING_IMAGES:
            if not isinstance(images := values[name], Mapping):
                continue
            found: dict[str, object] = {}
            for key, image in images.items():
                if isinstance(image, str):
                    found[key] = image
                elif image and (path := _find(image, contents, scan)):
                    found[key] = paths[image.digest] = path
                else:
                    lost.append(key)
            values[name] = False if name == "fat_fraction" and len(found) < len(images) else found
        return cls(Options(**values), stored, paths, tuple(lost))


def _stored(image: object) -> StoredImage:
    if isinstance(image, str | PathLike) and (path := Path(image)).exists():
        return ImageFile(content_of(path), _size_bytes(path))
    return str(image) if isinstance(image, str | int) else None


def _size_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in files_of(path))


def _find(image: ImageFile, contents: Contents, scan: Path | None) -> Path | None:
    for path in _places(image, contents, scan):
        if (
            path.exists()
            and image.size_bytes in (None, _size_bytes(path))
            and content_of(path) == image.digest
        ):
            return path
    return None


def _places(image: ImageFile, contents: Contents, scan: Path | None) -> Iterator[Path]:
    yield from places.recalled(image.digest, contents.path)
    if contents.earlier:
        yield from contents.earlier.places(image.digest, scan)
    if scan and image.size_bytes is not None:  # it may have moved along with the scan
        for listing in map(list_folder, [scan.parent, scan]):
            yield from map(Path, [*listing.files, *listing.folders])


def with_earlier_options(options: Options, earlier: Options) -> Options:
    """`options`, with whatever `earlier` asked for besides."""
    merged: dict[str, Any] = {}
    for name in (option.name for option in fields(Options)):
        new, old = getattr(options, name), getattr(earlier, name)
        if name in ("formats", "structures"):
            merged[name] = old + new
        elif name == "maps":
            merged[name] = {**old, **new}
        elif name in ("labels", "roles"):  # they are of one file
            merged[name] = new
        else:
            merged[name] = old if new is True and old else new or old
    return Options(**merged)
