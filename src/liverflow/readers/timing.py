"""When a series was acquired, and what sets the scale of its signal."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

from liverflow.imaging.volume import Volume
from liverflow.readers.sidecar import sidecar_of
from liverflow.readers.stack import Stack

_TIME = re.compile(r"(?:\d{8})?(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)?(?:[+-]\d{4})?")
# Each maker's private attributes for the gain of the receiver, or the scale of the stored numbers.
_PRIVATE_SCALES = {"PHILIPS": ("PhilipsScaleSlope",), "GE": ("GEAnalogGain", "GEDigitalGain")}


@dataclass(frozen=True)
class Timing:
    """Times are in seconds from midnight. None and "" stand for what the header does not say."""

    started_s: float | None = None
    injected_s: float | None = None
    trigger_s: float | None = None  # where all phases share one start, each one's time from it
    agent: str = ""
    scale: tuple[object, ...] = ()  # signals compare only where this is equal


def timing_of(stack: Stack, scan: Volume) -> Timing:
    """`scan` is the stack's voxels, as they come with the whole header."""
    if not (frames := scan.source.dicom_frames):
        sidecar = sidecar_of(scan.source.path)
        return Timing(
            started_s=_seconds(sidecar.text("AcquisitionTime")),
            agent=sidecar.text("ContrastBolusAgent") or sidecar.text("ContrastBolusIngredient"),
            scale=tuple(map(sidecar.text, ("ReceiveCoilName", "PhilipsScaleSlope", "PhilipsRescaleSlope"))),
        )
    from liverflow.readers.dicom.attributes import Attributes
    from liverflow.readers.dicom.contrast import vendor_of
    from liverflow.readers.dicom.frames import described_frames

    middle = frames[len(frames) // 2]
    top = Attributes.of(middle.header)
    described = described_frames(middle.header, top, top.integer("NumberOfFrames") or 1)
    header = next(islice(described, (middle.frame_number or 1) - 1, None))
    private = _PRIVATE_SCALES.get(vendor_of(header), ())
    scales = (header.number(keyword) for keyword in private)
    agent = header.item("ContrastBolusAgentSequence") or header
    given = agent.item("ContrastAdministrationProfileSequence") or header
    trigger_ms = header.number("TriggerTime")
    return Timing(
        started_s=_seconds(stack.protocol.started),
        injected_s=_seconds(given.text("ContrastBolusStartTime")) or None,  # some write 000000 for none
        trigger_s=None if trigger_ms is None else trigger_ms / 1000,
        agent=header.text("ContrastBolusAgent") or agent.text("CodeMeaning"),
        scale=(header.text("ReceiveCoilName"), header.number("RescaleSlope") or 1.0, *scales),
    )


def _seconds(text: str) -> float | None:
    time = _TIME.fullmatch(text)
    return 3600 * int(time[1]) + 60 * int(time[2]) + float(time[3] or 0) if time else None
