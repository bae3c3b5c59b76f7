"""MetaImage, as ITK reads it: the matrix leads to LPS, and AnatomicalOrientation is ignored."""

from io import BytesIO
from pathlib import Path

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Source
from liverflow.readers.images.image import Image
from liverflow.readers.images.raw import data_file_beside, read_block
from liverflow.readers.space import LPS_TO_RAS, affine_of

_MAX_HEADER_BYTES = 1 << 20
_TYPE_OF = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"}
_TYPE_OF |= {
    "LONG": "i4",
    "ULONG": "u4",
    "LONG_LONG": "i8",
    "ULONG_LONG": "u8",
    "FLOAT": "f4",
    "DOUBLE": "f8",
}
_SYNONYMS = {
    "Position": "Offset",
    "Origin": "Offset",
    "Rotation": "TransformMatrix",
    "Orientation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}


def open_file(path: Path) -> Image:
    header, start = _read_header(path)
    sizes = tuple(map(int, header["DimSize"].split()))
    if len(sizes) < 3:
        raise InputError(f"{path}: has {len(sizes)} dimensions, but a volume of 3 is needed")
    if "TransformMatrix" not in header:
        raise InputError(f"{path}: has no TransformMatrix, so left and right are unknown")
    spacing = header.get("ElementSpacing", header.get("ElementSize"))
    if spacing is None:
        raise InputError(f"{path}: has no ElementSpacing, so the size of a voxel is unknown")
    if not _is_true(header.get("BinaryData", "True")):
        raise InputError(f"{path}: MetaImage voxels stored as text are not supported")
    directions = _numbers(header["TransformMatrix"]).reshape(len(sizes), len(sizes))[:3, :3]
    affine = affine_of(directions * _numbers(spacing)[:3, None], _numbers(header.get("Offset", "0 0 0"))[:3])

    dtype = np.dtype(_TYPE_OF[header["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")])
    dtype = dtype.newbyteorder(">" if _is_true(header.get("BinaryDataByteOrderMSB", "")) else "<")
    channels = int(header.get("ElementNumberOfChannels", 1))
    data, skip = path, 0
    if header["ElementDataFile"].upper() != "LOCAL":
        data, start = data_file_beside(path, header["ElementDataFile"]), 0
        skip = int(header.get("HeaderSize", 0))
    compressed = _is_true(header.get("CompressedData", ""))

    def read_array() -> Array:
        block = read_block(data, (channels, *sizes), dtype, "zlib" if compressed else "none", start, skip)
        return np.moveaxis(block, 0, -1)

    return Image((*sizes, channels), LPS_TO_RAS @ affine, Source(path=path), read_array)


def _read_header(path: Path) -> tuple[dict[str, str], int]:
    """The fields, and the offset of the byte after them."""
    with path.open("rb") as file:
        text = BytesIO(file.read(_MAX_HEADER_BYTES))
    header = {}
    for line in text:
        key, _, value = (part.strip() for part in line.decode(errors="replace").partition("="))
        header[_SYNONYMS.get(key, key)] = value
        if key == "ElementDataFile":
            return header, text.tell()
    raise ValueError("it has no ElementDataFile line")


def _numbers(text: str) -> Array:
    return np.array(text.split(), float)


def _is_true(text: str) -> bool:
    return text[:1] in ("T", "t", "1")
