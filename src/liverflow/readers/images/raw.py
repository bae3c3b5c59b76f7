"""The block of voxels behind a header, read without trusting the header's sizes."""

import bz2
import math
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Literal

import numpy as np
from isal import igzip, isal_zlib

from liverflow.errors import InputError
from liverflow.readers.refusals import refusing
from liverflow.volume import Array

Compression = Literal["none", "gzip", "zlib", "bzip2"]
# The most that each can shrink data; bzip2 has no useful bound.
_MAX_RATIO = {"none": 1, "gzip": 1032, "zlib": 1032, "bzip2": math.inf}
_CHUNK_BYTES = 1 << 20


def read_block(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], compression: Compression, start: int, skip: int
) -> Array:
    """The array, first axis fastest, that lies `skip` unpacked bytes after byte `start` of the file.

    A `skip` of -1 means that the array is the end of the file.
    """
    needed = math.prod(shape) * dtype.itemsize
    cut_short = InputError(f"{path}: is cut short: its header promises {needed} bytes of voxels")
    with refusing(path, "an image"), ExitStack() as stack:
        if skip == -1 and compression == "none":
            skip = path.stat().st_size - start - needed
        if skip < 0 or skip + needed > (path.stat().st_size - start) * _MAX_RATIO[compression]:
            raise cut_short
        file: BufferedIOBase = stack.enter_context(path.open("rb"))
        file.seek(start)
        if compression == "zlib":
            inflater = isal_zlib.decompressobj()
            content = inflater.decompress(file.read(), skip + needed + 1)
            if len(content) < skip + needed or (len(content) == skip + needed and not inflater.eof):
                raise cut_short
            block = np.frombuffer(content, np.uint8, needed, skip)
        else:
            if compression != "none":
                opener = igzip.IGzipFile(fileobj=file) if compression == "gzip" else bz2.BZ2File(file)
                file = stack.enter_context(opener)
            for done in range(0, skip, _CHUNK_BYTES):
                file.read(min(skip - done, _CHUNK_BYTES))
            block = np.empty(needed, np.uint8)
            try:
                for done in range(0, needed, _CHUNK_BYTES):
                    part = block[done : done + _CHUNK_BYTES]
                    if file.readinto(part.data) < part.size:
                        raise cut_short
                file.read(_CHUNK_BYTES)  # reaching the end verifies the checksum
            except EOFError:
                raise cut_short from None
        return block.view(dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape, order="F")


def data_file_beside(header: Path, name: str) -> Path:
    """The file that a detached header names, which must be in the header's own folder."""
    if Path(name).name != name.removeprefix("./") or not (header.parent / name).is_file():
        raise InputError(f"{header}: its data file {name[:100]!r} is not one file beside it")
    return header.parent / name
