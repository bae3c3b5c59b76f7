"""The JSON file that dcm2niix and BIDS put beside an image."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from liverflow.readers.images.formats import image_stem, is_image_file
from liverflow.volume import Acquisition

_MAX_BYTES = 1 << 20


def sidecar_of(path: Path | None) -> dict[str, Any]:
    """Empty if there is none, or it is no JSON object: nothing in it is needed to read the image."""
    if path and is_image_file(path):
        with (
            suppress(OSError, ValueError, RecursionError),
            path.with_name(f"{image_stem(path)}.json").open("rb") as file,
        ):
            if isinstance(fields := json.loads(file.read(_MAX_BYTES)), dict):
                return fields
    return {}


def acquisition_in(sidecar: dict[str, Any]) -> Acquisition:
    def number(key: str) -> float | None:
        with suppress(KeyError, TypeError, ValueError):
            return float(sidecar[key])
        return None

    return Acquisition(
        field_strength_t=number("MagneticFieldStrength"), imaging_frequency_mhz=number("ImagingFrequency")
    )
