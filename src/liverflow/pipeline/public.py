"""The result as a user's program gets it: a value that can also save and convert itself."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.results import result as values
from liverflow.segmentation.regions import by_group, paint
from liverflow.store.saving import save
from liverflow.writers.formats import DEFAULT_FORMATS


@dataclass(frozen=True, eq=False)
class Result(values.Result):
    """A scan, its regions and its maps. Status, mask, volume and findings are the liver's."""

    def save(
        self,
        directory: str | PathLike[str],
        *,
        formats: str | Iterable[str] = DEFAULT_FORMATS,
        identify: bool = False,
    ) -> list[Path]:
        """Write `formats` and then `result.json` into `directory`; return the files written."""
        return save(self, Path(directory), formats=formats, identify=identify)

    def to_nibabel(self, structure: str = "liver") -> Any:
        """A structure's mask, or the labels of a group such as "segments", as a NIfTI image."""
        from liverflow.writers.memory import as_nibabel

        return as_nibabel(self._labels(structure))

    def to_sitk(self, structure: str = "liver") -> Any:
        """As `to_nibabel`, for SimpleITK."""
        from liverflow.writers.memory import as_simpleitk

        return as_simpleitk(self._labels(structure))

    def _labels(self, name: str) -> Volume:
        numbered = [(1, self.regions[name])] if name in self.regions else by_group(self.found).get(name)
        if numbered is None:
            raise InputError(f"this result has no {name!r}: choose from {', '.join(self.regions)}")
        return self.scan.with_array(paint(numbered, self.scan.shape))


@dataclass(frozen=True, eq=False)
class SliceResult(values.SliceResult, Result):
    """The result of a single slice: an outline and an area, never a volume."""


def public(result: values.Result) -> Result:
    kind = SliceResult if isinstance(result, values.SliceResult) else Result
    return kind(**{each.name: getattr(result, each.name) for each in fields(result)})
