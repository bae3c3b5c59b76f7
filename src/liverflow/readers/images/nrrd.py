"""NRRD. pynrrd reads the header; the voxels are read here, because it unpacks them without a limit."""

from io import BytesIO
from pathlib import Path

import numpy as np
from nrrd import read_header

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Source
from liverflow.readers.images.image import Image
from liverflow.readers.images.raw import Compression, data_file_beside, read_block
from liverflow.readers.refusals import check_size
from liverflow.readers.space import LPS_TO_RAS, affine_of

_MAX_HEADER_BYTES = 1 << 20
_NAMES_OF = {
    "i1": "int8,signed char",
    "u1": "uint8,uchar,unsigned char",
    "i2": "int16,short,signed short",
    "u2": "uint16,ushort,unsigned short",
    "i4": "int32,int,signed int",
    "u4": "uint32,uint,unsigned int",
    "i8": "int64,longlong,long long,signed long long",
    "u8": "uint64,ulonglong,unsigned long long",
    "f4": "float",
    "f8": "double",
}
_TYPE_OF = {name: code for code, names in _NAMES_OF.items() for name in names.split(",")}
_COMPRESSION_OF: dict[str, Compression] = {
    "raw": "none",
    "gzip": "gzip",
    "gz": "gzip",
    "bzip2": "bzip2",
    "bz2": "bzip2",
}
_TO_RAS = {"ras": np.eye(4), "las": np.diag([-1.0, 1.0, 1.0, 1.0]), "lps": LPS_TO_RAS}
_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001}


def open_file(path: Path) -> Image:
    with path.open("rb") as file:
        text = BytesIO(file.read(_MAX_HEADER_BYTES))
    header = read_header(text)
    sizes = tuple(header["sizes"].tolist())
    check_size(path, sizes)
    if len(sizes) < 3:
        raise InputError(f"{path}: has {len(sizes)} dimensions, but a volume of 3 is needed")
    # ITK, which means LPS, names no space when it writes a fourth axis.
    space = header.get("space", "LPS" if header.get("space dimension") == 4 else "").lower()
    space = "".join(word[:1] for word in space.split("-")) if "-" in space else space
    if space[:3] not in _TO_RAS or "space directions" not in header:
        raise InputError(f"{path}: names no patient space and directions, so left and right are unknown")
    directions = np.array(header["space directions"])[:, :3]
    spatial = [axis for axis in range(len(sizes)) if np.nan_to_num(directions[axis]).any()]
    if len(spatial) != 3:
        raise InputError(f"{path}: has {len(spatial)} axes in space, but 3 are needed")
    order = spatial + [axis for axis in range(len(sizes)) if axis not in spatial]
    scale = [_MM_PER_UNIT.get(unit, 1.0) for unit in header.get("space units", ["mm"] * 3)[:3]]
    affine = affine_of(directions[spatial] * scale, header.get("space origin", np.zeros(3))[:3] * scale)

    compression = _COMPRESSION_OF.get(header["encoding"].lower())
    if compression is None:
        raise InputError(f"{path}: the NRRD encoding {header['encoding']!r} is not supported")
    if header.get("line skip", header.get("lineskip")):
        raise InputError(f"{path}: the NRRD field 'line skip' is not supported")
    type_name = header["type"].removesuffix("_t").replace("short int", "short").replace("long int", "long")
    dtype = np.dtype(_TYPE_OF[type_name]).newbyteorder(">" if header.get("endian") == "big" else "<")
    detached = header.get("data file", header.get("datafile"))
    data, start = (data_file_beside(path, detached), 0) if detached else (path, text.tell())
    skip = header.get("byte skip", header.get("byteskip", 0))

    def read_array() -> Array:
        return read_block(data, sizes, dtype, compression, start, skip).transpose(order)

    shape = tuple(sizes[axis] for axis in order)
    return Image(shape, _TO_RAS[space[:3]] @ affine, Source(path=path), read_array)
