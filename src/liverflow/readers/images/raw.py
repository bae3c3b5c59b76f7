"""The block of voxels behind a header, read without trusting the header's sizes."""

import bz2
import math
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from isal.igzip_lib import DECOMP_GZIP, DECOMP_ZLIB, IgzipDecompressor, IsalError

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.readers.refusals import refusing

Compression = Literal["none", "gzip", "zlib", "bzip2"]
_DECOMPRESSORS: dict[Compression, Callable[[], Any]] = {
    "gzip": partial(IgzipDecompressor, DECOMP_GZIP),
    "zlib": partial(IgzipDecompressor, DECOMP_ZLIB),
    "bzip2": bz2.BZ2Decompressor,
}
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
    with refusing(path, "an image"):
        if skip == -1 and compression == "none":
            skip = path.stat().st_size - start - needed
        if skip < 0 or skip + needed > (path.stat().st_size - start) * _MAX_RATIO[compression]:
            raise cut_short
        block, done = np.empty(needed, np.uint8), -skip
        with closing(unpacked(path, compression, start)) as chunks:
            for chunk, checked in chunks:
                part = np.frombuffer(chunk, np.uint8)[max(-done, 0) : max(needed - done, 0)]
                block[max(done, 0) :][: part.size] = part
                done += len(chunk)
                # Surplus bytes are harmless, but the checksum is awaited unless they go on and on.
                if done >= needed + (0 if checked else _CHUNK_BYTES):
                    block = block.view(dtype).astype(dtype.newbyteorder("="), copy=False)
                    return block.reshape(shape, order="F")
    raise cut_short


def unpacked(
    path: Path, compression: Compression, start: int = 0, size: int = _CHUNK_BYTES
) -> Generator[tuple[bytes, bool], None, None]:
    """The content in chunks of up to `size`, each with whether all so far has passed its checksum."""
    with path.open("rb") as file:
        file.seek(start)
        while packed := file.read(size):
            if compression == "none":
                yield packed, True
                continue
            stream = _DECOMPRESSORS[compression]()  # gzip and bzip2 files may hold several in a row
            yield _next_chunk(stream, packed, size), stream.eof
            while not stream.eof:
                packed = file.read(size) if stream.needs_input else b""
                chunk = _next_chunk(stream, packed, size)
                if not (chunk or packed or stream.eof) and not file.peek(1):
                    return
                yield chunk, stream.eof
            file.seek(-len(stream.unused_data), 1)


def _next_chunk(stream: Any, packed: bytes, size: int) -> bytes:
    try:
        return bytes(stream.decompress(packed, size))
    except IsalError as error:  # type: ignore[misc]  # its stub has no base class
        raise ValueError("its compressed data is not valid, or fails its CRC") from error


def data_file_beside(header: Path, name: str) -> Path:
    """The file that a detached header names, which must be in the header's own folder."""
    if Path(name).name != name.removeprefix("./") or not (header.parent / name).is_file():
        raise InputError(f"{header}: its data file {name[:100]!r} is not one file beside it")
    return header.parent / name
