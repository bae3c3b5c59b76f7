"""Rule 7: the one gate through which text from an input reaches an output. It withholds identifiers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import combining, normalize

from liverflow.anatomy.structures import STRUCTURES
from liverflow.imaging.volume import Source
from liverflow.measurements.maps import MeasuredMap
from liverflow.readers import image_stem
from liverflow.readers.sidecar import sidecar_of
from liverflow.results.result import Result
from liverflow.segmentation.regions import Region
from liverflow.system.paths import plain

WITHHELD = "(name withheld)"
_SHORTEST_NAME, _SHORTEST_ID = 2, 5  # a shorter one matches by chance
_FILE_WORDS = ("map", "nii", "gz", "nrrd", "nhdr", "mha", "mhd", "dcm", "zip")


@dataclass(frozen=True)
class PrivacyGate:
    identifiers: frozenset[str] = frozenset()  # the patient's names and IDs, as `_words` gives them
    is_open: bool = False  # the user has asked for identifiers

    @classmethod
    def of(cls, *sources: Source, identify: bool = False) -> "PrivacyGate":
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
        return plain(path) if self.is_open else self.text(path.name or ".")

    def vouched(self, text: str | None, *harmless: str | None) -> str | None:
        """For text that a user can do without, such as a map's file name.

        Where no header names the patient, it passes only if all its words are among the `harmless`.
        """
        if not text or self.is_open or self.identifiers:
            return self.text(text)
        known = _words(" ".join(filter(None, harmless))).split()
        return text if set(_words(text).split()) <= {*known, *_FILE_WORDS} else WITHHELD

    def region(self, region: Region) -> Region:
        """Without the patient's name in what the user's mask calls it, or in that mask's own name."""
        origin, structure = region.origin, region.structure
        if not origin.is_from_mask:
            return region
        if structure.name not in STRUCTURES:
            structure = replace(structure, title=self.text(structure.title) or "")
        origin = replace(
            origin,
            path=Path(self.path(origin.path) or "") if origin.path else None,
            labels=tuple(replace(label, name=self.text(label.name)) for label in origin.labels),
            note=self.text(origin.note),
        )
        figures = region.measurements
        if figures:
            figures = replace(
                figures, labels=tuple(replace(p, name=self.text(p.name)) for p in figures.labels)
            )
        region = replace(region, structure=structure, origin=origin, measurements=figures)
        # Its findings may quote the name of any label in the file, even of one that was left out.
        quoted = [text for finding in region.findings for text in re.findall(r"'[^']+'", finding.message)]
        return _without(filter(self.names_patient, quoted), region)

    def cause(self, cause: str) -> str:
        """An error's message may quote anything, so every word of it is looked at."""
        return " ".join(WITHHELD if self.names_patient(word) else word for word in cause.split(" "))


def withheld(result: Result, identify: bool) -> Result:
    """The result as the writers get it: with the text of its masks and maps passed through the gate."""
    if identify:
        return result
    gate = PrivacyGate.of(result.scan.source, *(measured.image.source for measured in result.maps.values()))
    scan_name = shown_scan(result.scan.source, identify)
    maps, hidden = {}, []
    for name, measured in result.maps.items():
        maps[name], its_hidden = _withheld_map(measured, gate, name, scan_name)
        hidden += its_hidden
    regions = {name: _without(hidden, gate.region(region)) for name, region in result.regions.items()}
    exam = result.exam
    if exam:
        findings = regions["liver"].findings
        series = tuple(replace(each, findings=findings) if each.is_main else each for each in exam.series)
        exam = replace(exam, series=series)
    return replace(result, regions=regions, maps=maps, exam=exam)


def _withheld_map(
    measured: MeasuredMap, gate: PrivacyGate, *harmless: str | None
) -> tuple[MeasuredMap, list[str]]:
    """Also gives the texts that were withheld, as a finding may quote them."""
    source = measured.image.source
    hidden = [text for text in (source.units, source.description) if text and gate.names_patient(text)]
    path = source.path
    if path and gate.vouched(path.name, *harmless) == WITHHELD:
        hidden += [path.name, f"{image_stem(path)}.json"]
        path = Path(WITHHELD)
    source = replace(
        source, path=path, units=gate.text(source.units), description=gate.text(source.description)
    )
    return replace(measured, image=replace(measured.image, source=source)), hidden


def _without(texts: Iterable[str], region: Region) -> Region:
    for text in texts:
        findings, doubts = (
            tuple(replace(finding, message=finding.message.replace(text, WITHHELD)) for finding in each)
            for each in (region.findings, region.doubts)
        )
        region = replace(region, findings=findings, doubts=doubts)
    return region


def shown_scan(source: Source, identify: bool) -> str | None:
    """What an output calls the scan."""
    gate = PrivacyGate.of(source, identify=identify)
    return gate.text(source.name) or gate.path(source.path)


def shown_path(path: Path | None, scan: Source, identify: bool) -> str | None:
    return PrivacyGate.of(scan, identify=identify).path(path)


def shown_description(scan: Source, identify: bool) -> str | None:
    """People type the patient's name into a series description, too."""
    return PrivacyGate.of(scan, identify=identify).text(scan.description)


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
