"""The listening side: C-ECHO, and C-STORE of MR and CT images."""

import logging
import secrets
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from io import BytesIO
from weakref import WeakKeyDictionary

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_RELEASE

from liverflow.errors import InputError, LiverflowError, OutputError
from liverflow.node.settings import Settings
from liverflow.readers.dicom.survey import SCAN_CLASSES
from liverflow.store.archive import Image

log = logging.getLogger(__name__)

# PS3.4 table B.2-1
SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
DOES_NOT_MATCH_CLASS = 0xA900
CANNOT_UNDERSTAND = 0xC000

LARGEST_OBJECT_BYTES = 2**31
VERIFICATION = "1.2.840.10008.1.1"
# Best first. The lossy ones come last, so that a sender which offers a choice never degrades an image.
TRANSFER_SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.RLELossless,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
]


@dataclass
class Transfer:
    """What one association has brought."""

    name: str = field(default_factory=lambda: secrets.token_hex(8))
    series: dict[str, set[str]] = field(default_factory=dict)  # by study
    is_whole: bool = True


class Receiver:
    """Listens from its creation until `close`, and acknowledges an image once `store` has returned."""

    def __init__(
        self,
        settings: Settings,
        store: Callable[[Image], None],
        end: Callable[[Transfer, Container[str]], None],
    ) -> None:
        """`end` is given each transfer that is over, and the names of those that are not."""
        self._store, self._end = store, end
        self._transfers: dict[Association, Transfer] = {}
        self._incoming_bytes: WeakKeyDictionary[Association, int] = WeakKeyDictionary()
        self._entity = AE(settings.title)
        self._entity.require_calling_aet = list(settings.callers)
        self._entity.maximum_pdu_size = 2**17
        self._entity.add_supported_context(VERIFICATION)
        for sop_class in SCAN_CLASSES:
            self._entity.add_supported_context(sop_class, TRANSFER_SYNTAXES)
        try:
            server = self._entity.start_server(
                (settings.host, settings.port),
                block=False,
                evt_handlers=[
                    (evt.EVT_C_STORE, self._on_store),
                    (evt.EVT_DATA_RECV, self._on_data),
                    (evt.EVT_ACSE_RECV, self._on_acse),
                    (evt.EVT_CONN_CLOSE, self._on_end),
                    (evt.EVT_REJECTED, _on_rejected),
                ],
            )
        except OSError as error:
            raise LiverflowError(
                f"cannot listen on {settings.host}:{settings.port}: {error.strerror}"
            ) from error
        assert server
        self.port: int = server.server_address[1]

    def close(self) -> None:
        self._entity.shutdown()

    def _on_data(self, event: Event) -> None:
        """An object is gathered in memory, so one without end must be cut off."""
        total = self._incoming_bytes.get(event.assoc, 0) + len(event.data)
        self._incoming_bytes[event.assoc] = total
        if total > LARGEST_OBJECT_BYTES >= total - len(event.data):
            log.warning("aborted a transfer: an object is over %d bytes", LARGEST_OBJECT_BYTES)
            event.assoc.abort()

    def _on_acse(self, event: Event) -> None:
        """A release is noted before it is answered, so that no kill can come between the two."""
        if isinstance(event.primitive, A_RELEASE):  # type: ignore[attr-defined]
            self._on_end(event, released=True)

    def _on_end(self, event: Event, *, released: bool = False) -> None:
        if transfer := self._transfers.pop(event.assoc, None):
            transfer.is_whole &= released
            self._end(transfer, {other.name for other in list(self._transfers.values())})

    def _on_store(self, event: Event) -> int | Dataset:
        self._incoming_bytes[event.assoc] = 0
        event.assoc.network_timeout_response = "A-RELEASE"  # a sender that answers was idle, and not cut off
        transfer = self._transfers.setdefault(event.assoc, Transfer())
        content = event.encoded_dataset()
        try:
            header = dcmread(BytesIO(content), stop_before_pixels=True)
            sop_class, study_uid, series_uid, instance_uid = (
                str(header.get(keyword, ""))
                for keyword in ("SOPClassUID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
            )
        except Exception:  # pydicom raises many kinds for damaged data
            return _refusal(CANNOT_UNDERSTAND, "the object cannot be parsed")
        if sop_class not in SCAN_CLASSES:
            return _refusal(DOES_NOT_MATCH_CLASS, "the object is not an MR or CT image")
        try:
            self._store(Image(study_uid, series_uid, instance_uid, content, transfer.name))
            transfer.series.setdefault(study_uid, set()).add(series_uid)
        except InputError as error:
            return _refusal(CANNOT_UNDERSTAND, str(error))
        except OutputError as error:
            transfer.is_whole = False
            return _refusal(OUT_OF_RESOURCES, "the node has no room for the image", detail=str(error))
        return SUCCESS


def _refusal(code: int, comment: str, *, detail: str | None = None) -> Dataset:
    log.warning("refused an image: %s", detail or comment)
    status = Dataset()
    status.Status = code
    status.ErrorComment = comment
    return status


def _on_rejected(event: Event) -> None:
    caller = event.assoc.requestor
    log.warning(
        "turned away %r at %s: not an allowed caller, or too many at once", caller.ae_title, caller.address
    )
