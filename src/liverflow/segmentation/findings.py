"""What the checks say of a region."""

from dataclasses import dataclass, replace
from typing import Literal

from liverflow.imaging.slice_names import slice_name_at
from liverflow.imaging.volume import Volume

# `not_found` is for the other structures what `no_liver` is for the liver.
Status = Literal["ok", "partial", "doubtful", "no_liver", "not_found"]
TRUSTED_STATUSES = ("ok", "partial")  # of an outline that passed the checks, as far as the scan goes


@dataclass(frozen=True)
class Finding:
    """Something that the user should know about a result."""

    code: str  # stable, for programs
    message: str  # a plain sentence, for people
    position_mm: tuple[float, float, float] | None = None  # where to look, in RAS
    slice_name: str | None = None  # of that place, as the user's viewer has it; `named_on` fills it in

    def named_on(self, scan: Volume) -> "Finding":
        return replace(self, slice_name=slice_name_at(scan, self.position_mm)) if self.position_mm else self

    @property
    def sentences(self) -> str:
        """The message, and where to look."""
        return f"{self.message} See {self.slice_name}." if self.slice_name else self.message


@dataclass(frozen=True)
class Assessment:
    """What the checks make of a mask. What a person makes of it is a verdict."""

    status: Status
    findings: tuple[Finding, ...] = ()

    def doubted(self, *doubts: Finding) -> "Assessment":
        """`doubtful`, if there is any doubt."""
        return Assessment("doubtful", doubts + self.findings) if doubts else self
