"""The sending side: C-STORE of a result's DICOM objects."""

from collections.abc import Sequence
from pathlib import Path

from pydicom import dcmread, uid
from pynetdicom import AE
from pynetdicom.status import code_to_category

from liverflow.errors import OutputError
from liverflow.node.settings import Destination

_TIME_LIMIT_S = 30


def send(files: Sequence[Path], destination: Destination, *, calling_title: str) -> None:
    """Store `files` in order, or raise. Sending them again is harmless, as their UIDs stay the same."""
    objects = [dcmread(path) for path in files]
    entity = AE(calling_title)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = _TIME_LIMIT_S
    for sop_class in dict.fromkeys(item.SOPClassUID for item in objects):
        entity.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
    association = entity.associate(destination.host, destination.port, ae_title=destination.title)
    try:
        if association.is_rejected:
            raise OutputError(f"{destination} rejects {calling_title}")
        if refused := association.rejected_contexts:
            raise OutputError(f"{destination} does not take {uid.UID(refused[0].abstract_syntax or '').name}")
        for item in objects:
            status = association.send_c_store(item).get("Status") if association.is_established else None
            if status is None:
                raise OutputError(f"{destination} does not answer")
            if code_to_category(status) not in ("Success", "Warning"):
                raise OutputError(f"{destination} answers with status 0x{status:04X}")
    finally:
        association.release()
