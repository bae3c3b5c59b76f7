"""What stands at the top of a report and of each printed sheet: whose scan it is, and what was found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from liverflow.results.privacy import PrivacyGate, shown_scan
from liverflow.writers.report.notices import Notice, findings_of, notices

if TYPE_CHECKING:
    from liverflow.results.result import Result


@dataclass(frozen=True)
class Heading:
    gate: PrivacyGate  # every text from an input passes it
    patient: str | None  # only on request
    input_name: str | None
    series: str | None
    notices: Sequence[Notice]
    index_href: str | None


def heading_of(result: Result, *, identify: bool, index_href: str | None) -> Heading:
    source = result.scan.source
    gate, patient = PrivacyGate.of(source, identify=identify), source.patient
    number = f"series {source.stack_id}" if source.stack_id else None
    is_known = result.scan.is_ct or source.dicom_frames  # any other file is only taken to be MR
    series = (result.scan.modality if is_known else None, number, gate.text(source.description))
    known = (patient.patient_id, patient.study_date and f"study date {patient.study_date}")
    return Heading(
        gate,
        " · ".join(filter(None, known)) or None if identify else None,
        shown_scan(source, identify),
        " · ".join(filter(None, series)) or None,
        notices(findings_of(result), result.scan),
        index_href,
    )
