"""Model files: a numpy archive of arrays and one JSON text. Loading runs no code."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.system.files import write_atomically

FORMAT_VERSION = 2
METHODS = ("network", "waterflow")
OPEN_MODEL = "open"  # the shipped network whose terms allow commercial use


@dataclass(frozen=True)
class Provenance:
    """What a model is, and the terms that its training data puts on it."""

    method: str
    version: str  # a checksum of the arrays and settings
    training_data: str
    licence: str


@dataclass(frozen=True)
class ModelFile:
    provenance: Provenance
    settings: Mapping[str, Any]  # JSON values
    arrays: Mapping[str, Array]

    @classmethod
    def create(
        cls,
        method: str,
        settings: Mapping[str, Any],
        arrays: Mapping[str, Array],
        *,
        training_data: str,
        licence: str,
    ) -> ModelFile:
        settings = json.loads(json.dumps(settings))  # as they will be read back
        return cls(Provenance(method, _checksum(settings, arrays), training_data, licence), settings, arrays)

    def with_settings(self, **changes: Any) -> ModelFile:
        terms = {"training_data": self.provenance.training_data, "licence": self.provenance.licence}
        return self.create(self.provenance.method, {**self.settings, **changes}, self.arrays, **terms)

    def save(self, path: Path) -> None:
        header = {"format_version": FORMAT_VERSION, **asdict(self.provenance), "settings": self.settings}
        members: dict[str, Any] = {"header": np.array(json.dumps(header)), **self.arrays}
        buffer = io.BytesIO()
        np.savez(buffer, **members)
        write_atomically(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> ModelFile:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                header = json.loads(str(archive["header"]))
                if header.pop("format_version") > FORMAT_VERSION:
                    raise InputError(f"{path}: this model needs a newer release of liverflow")
                arrays = {name: archive[name] for name in archive.files if name != "header"}
            settings = header.pop("settings")
            model = cls(Provenance(**header), {**settings}, arrays)
        except InputError:
            raise
        except Exception as error:  # zipfile and numpy do not document what they raise on a bad file
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"{path}: cannot read the model: {error.strerror}") from error
            raise InputError(f"{path}: not a liverflow model file, or a damaged one") from error
        if model.provenance.method in METHODS and not _holds_numbers(settings.get("limits")):
            raise InputError(f"{path}: a damaged model file: it lacks the limits for its checks")
        # The recipe of format version 1 set a validation model's limits after its version.
        versions = (_checksum(each, arrays) for each in (settings, {**settings, "limits": {}}))
        if model.provenance.version not in versions:
            raise InputError(f"{path}: a damaged model file: its content does not match its version")
        return model


def _holds_numbers(limits: object) -> bool:
    return isinstance(limits, dict) and all(isinstance(limit, int | float) for limit in limits.values())


def _checksum(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    checksum = isal_zlib.crc32(json.dumps(settings, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = isal_zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return f"{checksum:08x}"


def shipped_model_path(method: str) -> Path:
    return Path(__file__).parent / "models" / f"{method}.npz"


def model_path(model: str | PathLike[str]) -> Path:
    """The file of a model that a user names: `open`, or a path."""
    return shipped_model_path(OPEN_MODEL) if Path(model) == Path(OPEN_MODEL) else Path(model)
