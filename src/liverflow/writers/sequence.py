"""What the header, a sidecar or a BIDS name says of a scan's sequence, to compare it between visits."""

import re

from liverflow.imaging.volume import Volume
from liverflow.readers.sidecar import sidecar_of
from liverflow.results.privacy import PrivacyGate
from liverflow.results.record import SequenceRecord
from liverflow.system.files import digest

_BIDS_PARTS = re.compile(r"_((?:acq|ce|rec)-[^_]+|[^_.-]+(?=\.nii))")


def sequence_of(scan: Volume, gate: PrivacyGate) -> SequenceRecord:
    source, sidecar = scan.source, sidecar_of(scan.source.path).fields
    file_name = source.path.name if source.path else ""
    bids_parts = _BIDS_PARTS.findall(file_name) if file_name.startswith("sub-") else []
    name = source.description or sidecar.get("SeriesDescription")
    echo_time_ms, tesla = source.acquisition.echo_time_ms, source.acquisition.field_strength_t
    if isinstance(echo_time_s := sidecar.get("EchoTime"), int | float):
        echo_time_ms = 1000.0 * echo_time_s
    if isinstance(stated_tesla := sidecar.get("MagneticFieldStrength"), int | float):
        tesla = float(stated_tesla)
    return SequenceRecord(
        name=None if name is None else fingerprint(str(name)),
        bids_name=gate.text("_".join(bids_parts)) or None,
        echo_time_ms=echo_time_ms,
        field_strength_t=tesla,
        dixon_type=source.acquisition.dixon_type,
        after_contrast=source.acquisition.after_contrast,
        slice_step_mm=round(float(scan.spacing_mm.max()), 3),
    )


def fingerprint(description: str) -> str:
    """Enough to tell two sequences apart, and too little to give back a name that was typed there."""
    return f"#{digest(description)[:4]}"
