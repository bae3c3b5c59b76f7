"""The JSON that dcm2niix and BIDS put beside an image, read in the terms of a DICOM header."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

from liverflow.imaging.volume import Acquisition
from liverflow.readers.bids_names import entities_of, inherited_sidecars, labels_of
from liverflow.readers.images.formats import image_stem, is_image_file
from liverflow.readers.kind import Component, ImageKind
from liverflow.readers.refusals import printable
from liverflow.readers.terms import HeaderTerms, after_contrast, kind_from, mr_acquisition

_MAX_BYTES = 1 << 20
# dcm2niix cuts each value of Image Type at its underscores, which would make FAT_FRAC a fat image.
_CUT_TERMS = r"(FAT|WATER)\\(FRAC|SAT|SUP|EXC)\w*|(IN|OPP|OUT|OUT\\OF)\\PHASE|[RT]2\\STAR"
_MODALITIES = ("MR", "CT", "PT", "NM", "US", "CR", "DX", "XA")
_PARTS: dict[str, Component] = {"phase": "phase", "real": "real", "imag": "imaginary"}


@dataclass(frozen=True)
class Sidecar:
    """Empty where there is none. A faulty one refuses nothing: the image can be read without it."""

    image: Path = Path()
    fields: Mapping[str, Any] = field(default_factory=dict)
    fault: str | None = None

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return printable(" ".join(map(str, value)) if isinstance(value, list) else str(value or ""))

    def number(self, key: str) -> float | None:
        """Above 0. People who edit a sidecar write "1.5", "1,5" and "1.5 T" too."""
        typed = re.fullmatch(r"(\d+([.,]\d+)?(e[-+]?\d+)?) ?(t|tesla|mhz)?", self.text(key).lower())
        value = float(typed[1].replace(",", ".")) if typed else 0
        return value if 0 < value < math.inf else None

    def milliseconds(self, key: str) -> float | None:
        seconds = self.number(key)
        return seconds and 1000 * seconds

    @property
    def modality(self) -> str | None:
        """As DICOM names it. None for anything else, such as the "T1w" that people write there."""
        stated = normalize("NFKC", self.text("Modality")).upper().rstrip(".")
        stated = {"MRI": "MR", "PET": "PT"}.get(stated, stated)
        return stated if stated in _MODALITIES else None

    @property
    def description(self) -> str:
        return " ".join(self._names).strip()

    @property
    def image_type(self) -> tuple[str, ...]:
        """As DICOM had it. Siemens keeps its own terms in a second list."""
        values = self._terms("ImageType") + self._terms("ImageTypeText")[2:]
        whole = re.sub(_CUT_TERMS, lambda cut: cut[0].replace("\\", "_"), "\\".join(values))
        # It also takes IN_PHASE for a phase image, and says so at the end.
        whole = re.sub(r"(_PHASE.*)\\PHASE$", r"\1", whole)
        return tuple(filter(None, whole.split("\\")))

    @cached_property
    def kind(self) -> ImageKind:
        turns = self._settings.fat_turns
        terms = HeaderTerms(
            image_type=self.image_type,
            names=self._names,
            options=self._terms("ScanOptions"),
            component=_PARTS.get(entities_of(self.image.name).get("part", "")),
            fat_turns=turns and round(turns, 2),
            is_ct=self.modality == "CT",
        )
        return kind_from(terms)

    @property
    def acquisition(self) -> Acquisition:
        agent = entities_of(self.image.name).get("ce") or self.text("ContrastBolusAgent")
        is_enhanced = after_contrast(self.description, agent or self.text("ContrastBolusIngredient"))
        return replace(self._settings, dixon_type=self.kind.dixon_type, after_contrast=is_enhanced)

    @property
    def _settings(self) -> Acquisition:
        field_strength, frequency = self.number("MagneticFieldStrength"), self.number("ImagingFrequency")
        return mr_acquisition(self.milliseconds("EchoTime"), field_strength, frequency)

    @property
    def _names(self) -> tuple[str, ...]:
        return self.text("SeriesDescription"), *labels_of(self.image)

    def _terms(self, key: str) -> tuple[str, ...]:
        return tuple(re.findall(r"[\w*]+", self.text(key).upper()))


def sidecar_paths(image: Path) -> list[Path]:
    """The files that describe an image. Of two that give one field, the later counts."""
    own = (image.with_name(image_stem(image) + suffix) for suffix in (".json", ".JSON"))
    found = filter(os.path.isfile, own)  # unlike Path's, it takes a name that is too long
    return list(dict.fromkeys([*inherited_sidecars(image), *map(Path.absolute, found)]))


def sidecar_of(image: Path | None) -> Sidecar:
    if not image or not is_image_file(image):
        return Sidecar()
    fields: dict[str, Any] = {}
    for path in sidecar_paths(image):
        try:
            with path.open("rb") as file:
                fields.update(json.loads(file.read(_MAX_BYTES)).items())
        except (OSError, ValueError, AttributeError, RecursionError):
            return Sidecar(image, fault=f"{printable(path.name)} cannot be read as a JSON object")
    return Sidecar(image, fields)
