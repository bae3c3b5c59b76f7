"""The JSON file that dcm2niix and BIDS put beside an image."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from liverflow.imaging.volume import Acquisition
from liverflow.readers.images.formats import image_stem, is_image_file
from liverflow.readers.refusals import printable

_MAX_BYTES = 1 << 20


class Sidecar(NamedTuple):
    """Empty where there is none. A faulty one refuses nothing: the image can be read without it."""

    acquisition: Acquisition = Acquisition()
    units: str | None = None
    fields: Mapping[str, Any] = {}
    fault: str | None = None

    @property
    def modality(self) -> str | None:
        stated = str(self.fields.get("Modality") or "").strip().upper()
        return {"MRI": "MR"}.get(stated, stated) or None


def sidecar_of(image: Path | None) -> Sidecar:
    if not image or not is_image_file(image):
        return Sidecar()
    paths = (image.with_name(image_stem(image) + suffix) for suffix in (".json", ".JSON"))
    if not (path := next(filter(Path.is_file, paths), None)):
        return Sidecar()
    try:
        with path.open("rb") as file:
            fields = json.loads(file.read(_MAX_BYTES))
        field_t, frequency_mhz = (
            _number(fields.get(key)) for key in ("MagneticFieldStrength", "ImagingFrequency")
        )
    except (OSError, ValueError, AttributeError, RecursionError):
        return Sidecar(fault=f"{printable(path.name)} cannot be read as a JSON object")
    return Sidecar(
        Acquisition(field_strength_t=field_t, imaging_frequency_mhz=frequency_mhz),
        printable(str(fields.get("Units") or "")) or None,
        fields,
    )


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value) if 0 < float(value) < math.inf else None
    return None
