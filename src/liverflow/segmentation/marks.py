"""What a mask's file says of each region that liverflow wrote into it, so that it is known again.

A mark holds while the region's voxels are the same. Editors may keep it or drop it.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated
from urllib.parse import quote, unquote

import msgspec
from msgspec import Meta, Struct

from liverflow.modelfile import Provenance
from liverflow.segmentation.findings import Finding, Status
from liverflow.segmentation.regions import Origin, OriginKind, Region, Standing

MARK_KEY = "liverflow.Origin"  # the tag in a `.seg.nrrd`, and what starts the extension of a NIfTI file
DICOM_GROUP, DICOM_CREATOR = 0x0071, "liverflow"  # its private block, in the item of a segment or an ROI
UNCORRECTED = Finding("uncorrected", "The mask is liverflow's own, which failed its checks or was rejected.")
_CHECKSUM_DIGITS = 16
_Factor = Annotated[float, Meta(gt=0, le=100)]


class Mark(Struct, frozen=True, omit_defaults=True):
    name: Annotated[str, Meta(pattern=r"\A\w{1,40}\Z")]  # of the region
    checksum: str
    kind: OriginKind
    status: Status = "ok"
    model: Provenance | None = None
    note: Annotated[str, Meta(pattern=r"\A[ -{]{1,200}\Z")] | None = None
    is_estimate: bool = False
    volume_factors: tuple[_Factor, _Factor] | None = None
    standing: Standing = "confirmed"
    tracking_uid: Annotated[str, Meta(pattern=r"\A[0-9.]{1,64}\Z")] | None = None
    label: int | None = None  # its value in a NIfTI file, which has no names of its own

    @classmethod
    def of(cls, region: Region, label: int | None = None) -> "Mark":
        origin = region.origin
        factors = None if region.structure.is_inside_liver else region.volume_factors
        return cls(
            name=region.name,
            checksum=region.checksum[:_CHECKSUM_DIGITS],
            kind=origin.kind,
            status=region.status,
            model=origin.model,
            note=origin.note,
            is_estimate=origin.is_estimate,
            volume_factors=factors and (float(factors[0]), float(factors[1])),
            standing=region.standing,
            tracking_uid=region.tracking_uid,
            label=label,
        )

    def fits(self, region: Region) -> bool:
        return region.checksum[:_CHECKSUM_DIGITS] == self.checksum

    def restoring(self, origin: Origin) -> Origin:
        """The origin that the region had, with the file and the labels that it has now come from."""
        return replace(origin, kind=self.kind, model=self.model, note=self.note, is_estimate=self.is_estimate)


def marks_text(marks: Iterable[Mark]) -> str:
    """JSON on one line, without the bars that part Slicer's tags or the backslashes that NRRD doubles."""
    return quote(msgspec.json.encode(list(marks)), safe=' "{}[]:,()/')


def marks_in(text: str) -> list[Mark]:
    """None of them if the text is damaged: the mask then counts as a person's."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(unquote(text), type=list[Mark])
    return []
