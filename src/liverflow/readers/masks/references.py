"""Which images a DICOM mask was drawn on. Two phases share a grid and perhaps a series, but not a breath."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import UID

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.readers.dicom.attributes import Attributes
from liverflow.readers.masks.pieces import another_scan
from liverflow.readers.stack import ImageId, Stack

# Where a file names the images under its frames or contours. Elsewhere it may list a whole series.
_CLOSEST = ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence", "ROIContourSequence")
_WIDER = (
    "SourceImageSequence",
    "ReferencedImageSequence",
    "ReferencedSeriesSequence",
    "ReferencedFrameOfReferenceSequence",
    "StudiesContainingOtherReferencedInstancesSequence",
)
_INNER = ("Derivation", "Source", "Referenced", "RTReferenced", "Contour")


def stack_referred_to(mask: Dataset, stacks: Sequence[Stack]) -> Stack | None:
    """The stack that holds most of the mask's images; of several, the first."""
    if images := _images(mask):
        best = max(stacks, key=lambda stack: _share(images, stack.images))
        return best if _share(images, best.images) else None
    series = _values(mask, _WIDER, "SeriesInstanceUID")
    return next((stack for stack in stacks if stack.source.series_uid in series), None)


def check_references(mask: Dataset, scan: Volume, path: Path) -> None:
    """The instances decide. A mask that names none is held to its series and its frame of reference."""
    frames = scan.source.dicom_frames
    if not frames:
        return
    if images := _images(mask):
        own = [(str(frame.header.get("SOPInstanceUID")), frame.frame_number) for frame in frames]
        # One that lists several phases at once lists every image of this one.
        fits = _share(images, own) > 0.5 or _share(own, images) == 1
    else:
        series = _values(mask, _WIDER, "SeriesInstanceUID")
        spaces = _values(mask, _WIDER, "FrameOfReferenceUID") | {mask.get("FrameOfReferenceUID")}
        fits = _agrees(series, scan.source.series_uid) and _agrees(spaces, scan.source.frame_of_reference)
    if not fits:
        raise InputError(f"{another_scan(path, scan)}: it refers to other images")


def _agrees(named: set[str | None], own: str | None) -> bool:
    return not own or own in named or not any(named)


def _share(images: Collection[ImageId], among: Collection[ImageId]) -> float:
    """An image without a frame number stands for every frame of its file."""
    exact, files = set(among), {uid for uid, _ in among}
    found = (
        (uid, frame) in exact or (uid, None) in exact or (frame is None and uid in files)
        for uid, frame in images
    )
    return sum(found) / len(images)


def _images(mask: Dataset) -> set[ImageId]:
    return set(_images_under(mask, _CLOSEST)) or set(_images_under(mask, _WIDER))


def _images_under(mask: Dataset, keywords: Sequence[str]) -> Iterator[ImageId]:
    for item in _items(mask, keywords):
        if uid := item.get("ReferencedSOPInstanceUID"):
            sop_class = UID(item.get("ReferencedSOPClassUID") or "")
            if sop_class.name == sop_class or "Image Storage" in sop_class.name:  # not a study or a mask
                frames = Attributes.of(item).numbers("ReferencedFrameNumber")
                yield from ((str(uid), int(frame)) for frame in frames)
                if not frames:
                    yield str(uid), None


def _values(mask: Dataset, keywords: Sequence[str], wanted: str) -> set[str | None]:
    return {str(item.get(wanted)) for item in _items(mask, keywords) if item.get(wanted)}


def _items(dataset: Dataset, keywords: Sequence[str]) -> Iterator[Dataset]:
    """Those of these sequences, and of the sequences of references inside them."""
    for keyword in keywords:
        for item in dataset.get(keyword) or ():
            yield item
            yield from _items(item, [name for name in item.dir("Sequence") if name.startswith(_INNER)])
