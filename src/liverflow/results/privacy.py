"""The one gate through which text from an input reaches an output. It withholds what names the patient."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from unicodedata import combining, normalize

from liverflow.imaging.volume import Source
from liverflow.readers.sidecar import sidecar_of

WITHHELD = "(name withheld)"
_SHORTEST_NAME, _SHORTEST_ID = 2, 5  # a shorter one matches by chance


@dataclass(frozen=True)
class Gate:
    identifiers: frozenset[str] = frozenset()  # the patient's names and IDs, as `_words` gives them
    is_open: bool = False  # the user has asked for identifiers

    @classmethod
    def of(cls, *sources: Source, identify: bool = False) -> "Gate":
        """It knows the patient by the headers and the sidecars of these images."""
        if identify:
            return cls(is_open=True)
        return cls(frozenset(identifier for source in sources for identifier in _identifiers(source)))

    def names_patient(self, text: str) -> bool:
        words = f" {_words(text)} "
        return any(f" {identifier} " in words for identifier in self.identifiers)

    def text(self, text: str | None) -> str | None:
        """A description, a label's name or a unit: all of it, or none."""
        return WITHHELD if text and self.names_patient(text) else text

    def path(self, path: Path | None) -> str | None:
        """The folders above a file often name the patient, so only its own name may pass."""
        if path is None:
            return None
        return str(path) if self.is_open else self.text(path.name or ".")

    def vouched(self, text: str | None) -> str | None:
        """For text that a user can do without: it passes only if the patient is known, and not named."""
        return self.text(text) if self.is_open or self.identifiers or not text else WITHHELD

    def message(self, message: str, quoted: Iterable[str | None]) -> str:
        """A sentence of ours, less those of the texts that it may have `quoted` that name the patient."""
        for text in sorted(filter(None, quoted), key=len, reverse=True):
            if self.names_patient(text):
                message = message.replace(text, WITHHELD)
        return message

    def cause(self, cause: str) -> str:
        """An error's message may quote anything, so every word of it is looked at."""
        return " ".join(WITHHELD if self.names_patient(word) else word for word in cause.split(" "))


def shown_scan(source: Source, identify: bool) -> str | None:
    """What an output calls the scan."""
    gate = Gate.of(source, identify=identify)
    return gate.text(source.name) or gate.path(source.path)


def shown_path(path: Path | None, scan: Source, identify: bool) -> str | None:
    return Gate.of(scan, identify=identify).path(path)


def shown_description(scan: Source, identify: bool) -> str | None:
    """People type the patient's name into a series description, too."""
    return Gate.of(scan, identify=identify).text(scan.description)


def _identifiers(source: Source) -> list[str]:
    sidecar = sidecar_of(source.path).fields
    names = [source.patient_name, str(sidecar.get("PatientName") or "")]
    ids = [source.patient.patient_id or "", str(sidecar.get("PatientID") or "")]
    parts = [part for name in names for part in _family_and_given(name)]
    return [
        *(words for words in map(_words, parts) if len(words) >= _SHORTEST_NAME),
        *(words for words in map(_words, ids) if len(words) >= _SHORTEST_ID),
    ]


def _family_and_given(name: str) -> list[str]:
    """DICOM writes family^given, and after "=" the same in other scripts. A sidecar may use a space."""
    first_script = name.split("=")[0]
    return (first_script.split("^") if "^" in first_script else first_script.split())[:2]


def _words(text: str) -> str:
    """The runs of letters and of digits, without case or accents: "DoeJosé_01" gives "doe jose 01"."""
    bare = "".join(letter for letter in normalize("NFKD", text) if not combining(letter))
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[^\W\d_a-z]+(?![a-z])|[^\W\d_]+|\d+", bare)).casefold()
