"""A run's options in `result.json`, so that the result can be made again. Files go by their content."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from liverflow.readers import image_stem, is_image_file
from liverflow.store.identity import follow, trails_to
from liverflow.system.files import digest, file_checksum
from liverflow.system.walk import walk

_NOT_STORED = ("series", "reviewed_by")  # the record has them as `stack` and `review`
_NAMING_IMAGES = ("fat_fraction", "maps")


def stored_options(options: Any, folder: Path) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The options that are set, as JSON values, and the trails to the files that they name."""
    stored: dict[str, Any] = {"formats": []}
    trails = {}
    for name in (option.name for option in fields(options) if option.name not in _NOT_STORED):
        value = getattr(options, name)
        if name in _NAMING_IMAGES and isinstance(value, Mapping):
            images, value = value, {}
            for key, image in images.items():
                if isinstance(image, str | PathLike) and (path := Path(image)).exists():
                    value[key] = {"digest": (content := content_of(path))}
                    trails[content] = trails_to(path, folder)
                else:  # a stack's ID; or an image in memory, which cannot be had again
                    value[key] = str(image) if isinstance(image, str | int) else None
        elif isinstance(value, Mapping):
            value = {str(key): item for key, item in value.items()}
        if value:
            stored[name] = list(value) if isinstance(value, tuple) else value
    return stored, trails


def recalled_options(
    record: Mapping[str, Any], folder: Path, scan: Path | None
) -> tuple[dict[str, Any], list[str]]:
    """The keywords for `Options`, and the names of the images that are lost. `scan` is its path now."""
    options, lost = dict(record["options"]), []
    for name, value in record["options"].items():
        if name in _NAMING_IMAGES and isinstance(value, Mapping):
            found = {
                key: _find(image, record.get("trails", {}), folder, scan) for key, image in value.items()
            }
            lost += (missing := [key for key, image in found.items() if image is None])
            images = {key: image for key, image in found.items() if key not in missing}
            options[name] = False if missing and name == "fat_fraction" else images
        elif name == "roles":
            options[name] = {int(label): role for label, role in value.items()}
        elif isinstance(value, list):
            options[name] = tuple(value)
    return options, lost


def files_of(path: Path) -> list[Path]:
    """An image that the user has named, with the files that are read along with it."""
    if path.is_dir():
        return [Path(entry) for listing in walk(path) for entry in listing.files]
    if is_image_file(path):
        beside = (
            path.with_name(image_stem(path) + ending) for ending in (".json", ".raw", ".zraw", ".raw.gz")
        )
        return [path, *filter(Path.exists, beside)]
    return [path]


def content_of(path: Path) -> str:
    return digest(list(map(file_checksum, files_of(path))))


def _find(image: Any, trails: Mapping[str, list[str]], folder: Path, scan: Path | None) -> object:
    if not isinstance(image, Mapping):
        return image
    if not (ways := trails.get(image["digest"])):
        return None
    places = (scan.parent, scan) if scan else ()
    beside = (path for place in places for path in follow([Path(ways[-1]).name], place))
    paths = (*follow(ways, folder), *beside)
    return next((path for path in paths if content_of(path) == image["digest"]), None)
