"""Model files: a numpy archive of arrays and one JSON text. Loading runs no code."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from liverflow.errors import InputError
from liverflow.files import write_atomically
from liverflow.volume import Array

FORMAT_VERSION = 1
METHODS = ("network", "waterflow")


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
        checksum = zlib.crc32(json.dumps(settings, sort_keys=True).encode())
        for name in sorted(arrays):
            checksum = zlib.crc32(arrays[name].tobytes(), checksum)
        return cls(Provenance(method, f"{checksum:08x}", training_data, licence), settings, arrays)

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
            return cls(Provenance(**header), settings, arrays)
        except OSError as error:
            raise InputError(f"{path}: cannot read the model: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: not a liverflow model file, or a damaged one") from error


def shipped_model_path(method: str) -> Path:
    return Path(__file__).parent / "models" / f"{method}.npz"
