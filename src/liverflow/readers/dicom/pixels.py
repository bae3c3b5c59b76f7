"""The voxels of one stack."""

import struct
from collections.abc import Hashable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.encaps import generate_frames, parse_fragments
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.decoders.gdcm import DECODER_DEPENDENCIES as GDCM_SYNTAXES
from pydicom.uid import UID

from liverflow.errors import InputError
from liverflow.imaging.volume import CT_FLOOR_HU, Array, Mask
from liverflow.readers.dicom.decoding import Job, decode_apart
from liverflow.readers.dicom.frames import Frame, Instance
from liverflow.readers.dicom.grouping import grouped
from liverflow.readers.dicom.header import read_pixel_bytes
from liverflow.readers.refusals import printable, refusing

_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"
_JPEG_START, _JPEG_2000_START = b"\xff\xd8", b"\xff\x4f\xff\x51"
_FRAME_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
_MAX_PADDING_BYTES, _MAX_JUNK_SHARE = 128, 0.05
_WRONG_SIZE = "its pixel data is not of the size that Rows and Columns give"


def missing_decoder(syntax: str) -> str | None:
    """The name of the transfer syntax, if nothing installed decodes it."""
    try:
        # gdcm is always installed, but may be hidden from this process, which decodes nothing itself.
        return None if syntax in GDCM_SYNTAXES or get_decoder(syntax).is_available else UID(syntax).name
    except NotImplementedError:
        return printable(UID(syntax).name)


def read_voxels(frames: list[Frame], root: Path) -> Array:
    """Rescaled values by column, row and frame, with high signal bright."""
    if frames[0].series.modality == "CT":
        return _hounsfield(frames, root)
    layouts = {frame.instance.layout for frame in frames}
    types = [f"{'int' if each.pixel_representation else 'uint'}{each.bits_allocated}" for each in layouts]
    rescaled = any(frame.scale[:2] != (1, 0) or frame.instance.inverted for frame in frames)
    layout = frames[0].instance.layout
    volume = np.empty(
        (len(frames), layout.rows, layout.columns), "f4" if rescaled else np.result_type(*types)
    )
    with np.errstate(all="ignore"):
        for k, plane in _planes(frames, root):
            volume[k] = plane
            if rescaled:
                volume[k] *= frames[k].scale.slope
                volume[k] += frames[k].scale.intercept
        inverted = [k for k, frame in enumerate(frames) if frame.instance.inverted]
        darkest = max((volume[k].max() for k in inverted), default=0)
        for k in inverted:
            np.subtract(darkest, volume[k], out=volume[k])
    return volume.T


def _hounsfield(frames: list[Frame], root: Path) -> Array:
    """In 16 bits where the rescale allows, as CT volumes are large. MONOCHROME1 changes only the display."""
    layout = frames[0].instance.layout
    is_whole = all(frame.scale.slope.is_integer() and frame.scale.intercept.is_integer() for frame in frames)
    volume = np.empty((len(frames), layout.rows, layout.columns), "i2" if is_whole else "f4")
    with np.errstate(all="ignore"):
        for k, plane in _planes(frames, root):
            values = plane * np.float32(frames[k].scale.slope) + np.float32(frames[k].scale.intercept)
            if frames[k].instance.padding:
                values[_padded(plane, frames[k].instance)] = CT_FLOOR_HU
            volume[k] = values.clip(CT_FLOOR_HU, np.iinfo("i2").max)
    return volume.T


def _padded(plane: Array, instance: Instance) -> Mask:
    """The padding that reaches an end of its row: some scanners declare a value that tissue has too."""
    # Writers mix up US and SS, so the values are taken as the pixels' own bits.
    count = 2**instance.layout.bits_stored
    lowest = -count // 2 if instance.layout.pixel_representation else 0
    ends = [(value - lowest) % count + lowest for value in instance.padding]
    matches = (plane >= min(ends)) & (plane <= max(ends))
    from_left = np.logical_and.accumulate(matches, axis=1)
    return np.asarray(from_left | np.logical_and.accumulate(matches[:, ::-1], axis=1)[:, ::-1])


def pixel_digest(instance: Instance, root: Path) -> Hashable:
    """Equal for files that store the same pixel bytes."""
    try:
        stored = _stored(instance, _name(instance, root))
    except InputError:
        return instance
    return blake2b(stored[: min(instance.place.length, instance.layout.byte_count)]).digest()


def _planes(frames: list[Frame], root: Path) -> Iterator[tuple[int, Array]]:
    compressed: dict[int, Job] = {}
    for instance, indices in grouped(range(len(frames)), lambda k: frames[k].instance).items():
        name, syntax = _name(instance, root), UID(instance.place.syntax)
        stored = _stored(instance, name)
        options: dict[str, Any] = instance.layout._asdict()
        options |= {"samples_per_pixel": 1, "photometric_interpretation": "MONOCHROME2"}
        with refusing(name, "DICOM"):
            if syntax.is_encapsulated:
                streams = _code_streams(bytes(stored), instance, name)
                options["number_of_frames"] = 1
                compressed |= {k: Job(name, str(syntax), options, streams[frames[k].index]) for k in indices}
                continue
            if len(stored) < instance.layout.byte_count:
                raise InputError(f"{name}: is cut short")
            if _holds_more_picture(stored, instance):
                raise InputError(f"{name}: {_WRONG_SIZE}")
            options |= {"pixel_keyword": "PixelData", "pixel_vr": "OW"}
            stored = stored[: instance.layout.byte_count]
            for k in indices:
                plane, _ = get_decoder(syntax).as_array(stored, index=frames[k].index, raw=True, **options)
                yield k, plane
    yield from zip(compressed, decode_apart(list(compressed.values())), strict=True)


def _holds_more_picture(stored: memoryview, instance: Instance) -> bool:
    """Surplus bytes are padding, unless they are whole rows or columns that Rows and Columns leave out."""
    layout, length = instance.layout, instance.place.length
    surplus, pixel_bytes = length - layout.byte_count, layout.bits_allocated // 8
    if surplus <= _MAX_PADDING_BYTES or all(surplus % (size * pixel_bytes) for size in layout[:2]):
        return False
    values = np.frombuffer(stored, f"u{pixel_bytes}", min(length, len(stored)) // pixel_bytes)
    picture, rest = np.split(values, [layout.byte_count // pixel_bytes])
    return bool(rest.any() and (rest.size > _MAX_JUNK_SHARE * picture.size or rest.max() <= picture.max()))


def _stored(instance: Instance, name: str) -> memoryview:
    with refusing(name, "DICOM"):
        # Noise can grow a little when it is compressed.
        return read_pixel_bytes(instance.file, instance.place, 2 * instance.layout.byte_count)


def _code_streams(stored: bytes, instance: Instance, name: str) -> list[bytes]:
    _, offsets = parse_fragments(stored)
    last = offsets[-1] + 8
    end = last + int.from_bytes(stored[last - 4 : last], "little")
    if stored[end : end + 4] != _END_OF_FRAGMENTS:
        raise InputError(f"{name}: is cut short")
    streams = list(generate_frames(stored[:end], number_of_frames=instance.layout.number_of_frames))
    if len(streams) != instance.layout.number_of_frames:
        raise InputError(f"{name}: holds {len(streams)} of its {instance.layout.number_of_frames} frames")
    # gdcm would silently crop or shear a picture to the size that the header gives.
    if any(_coded_size(stream) not in (None, instance.layout[:2]) for stream in streams):
        raise InputError(f"{name}: {_WRONG_SIZE}")
    return streams


def _coded_size(stream: bytes) -> tuple[int, ...] | None:
    """Rows and columns from the frame header of JPEG or JPEG-LS, or the SIZ marker of JPEG 2000."""
    if stream.startswith(_JPEG_2000_START):
        right, bottom, left, top = struct.unpack_from(">4I", stream, 8)
        return bottom - top, right - left
    offset = 2
    while stream.startswith(_JPEG_START) and stream[offset : offset + 1] == b"\xff":
        marker, length = struct.unpack_from(">BH", stream, offset + 1)
        if marker in _FRAME_MARKERS:
            return struct.unpack_from(">2H", stream, offset + 5)
        offset += 2 + length
    return None


def _name(instance: Instance, root: Path) -> str:
    return str(root) if instance.file.location == root else f"{root}: {instance.file.name_under(root)}"
