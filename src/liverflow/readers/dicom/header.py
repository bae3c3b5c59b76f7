"""A DICOM file up to its pixels.

pydicom parses a bounded piece of the file in memory, so no length in a damaged header can ask for more.
"""

import zlib
from dataclasses import dataclass
from io import BytesIO

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_dataset
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.dicom.files import File

PREAMBLE_BYTES = 132
_PIXEL_DATA = 0x7FE00010
_META_BYTES = 1 << 15
# Most headers fit the first; an enhanced file with tens of thousands of frames needs the last.
_PIECE_BYTES = (_META_BYTES, 1 << 19, 1 << 23, 1 << 27)


@dataclass(frozen=True, slots=True)
class PixelPlace:
    syntax: str
    start: int  # of the data set, in the file
    offset: int  # of the pixel data, from `start` and after inflating
    length: int  # as the element claims


@dataclass(frozen=True)
class Header:
    dataset: Dataset  # as far as it could be parsed
    sop_class: str
    has_preamble: bool
    pixels: PixelPlace | None


def read_header(file: File) -> Header | None:
    """None for a DICOM object other than an image."""
    content = file.read(_META_BYTES)
    has_preamble = content[128:PREAMBLE_BYTES] == b"DICM"
    if not has_preamble and content[:2] not in (b"\x02\0", b"\x08\0"):
        raise InvalidDicomError
    stream = BytesIO(content)
    stream.seek(PREAMBLE_BYTES if has_preamble else 0)
    meta = FileMetaDataset(read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2))
    described = Attributes.of(meta)
    sop_class = described.text("MediaStorageSOPClassUID")
    if "Storage" in UID(sop_class).name and "Image Storage" not in UID(sop_class).name:
        return None
    syntax, start = described.text("TransferSyntaxUID"), stream.tell()
    for limit in _PIECE_BYTES:
        content = content if limit == _META_BYTES else file.read(limit)
        body = inflated(content[start:], syntax, limit)
        dataset, pixels, worth_more = _parse(body, syntax)
        if pixels or not worth_more or max(file.size, len(body) + 1) <= limit:
            break
    if not syntax:
        syntax = ImplicitVRLittleEndian if dataset.original_encoding[0] else ExplicitVRLittleEndian
        meta.TransferSyntaxUID = syntax
    dataset.file_meta = meta
    sop_class = sop_class or Attributes.of(dataset).text("SOPClassUID")
    return Header(dataset, sop_class, has_preamble, PixelPlace(syntax, start, *pixels) if pixels else None)


def read_pixel_bytes(file: File, place: PixelPlace, limit: int) -> memoryview:
    """The file from its pixel data on: `limit` bytes if it has them, and perhaps a few more."""
    wanted = place.offset + limit + _META_BYTES  # reaching the end of a zip entry verifies its checksum
    content = memoryview(file.read(place.start + wanted))[place.start :]
    return memoryview(inflated(content, place.syntax, wanted))[place.offset :]


def inflated(body: bytes | memoryview, syntax: str, limit: int) -> bytes | memoryview:
    if syntax != DeflatedExplicitVRLittleEndian:
        return body
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, limit)


def _parse(body: bytes | memoryview, syntax: str) -> tuple[Dataset, tuple[int, int] | None, bool]:
    """The data set, the offset and length of its pixel data, and whether more of the file could help."""
    stream = BytesIO(body)
    pixels, blank = None, False

    def at_end(tag: int, _: str | None, length: int) -> bool:
        nonlocal pixels, blank
        if int(tag) == _PIXEL_DATA:
            pixels = stream.tell(), length
        blank = not tag and not length  # a run of zeros parses as endless empty elements
        return blank or pixels is not None

    implicit, little = syntax in (ImplicitVRLittleEndian, ""), syntax != ExplicitVRBigEndian
    try:
        dataset = read_dataset(stream, implicit, little, stop_when=at_end)
    except Exception:  # the piece ends inside an element, or the element is damaged
        return Dataset(), None, True
    return dataset, pixels, not blank
