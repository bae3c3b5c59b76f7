"""What the checks say of a region."""

from dataclasses import dataclass
from typing import Literal

# `not_found` is for the other structures what `no_liver` is for the liver.
Status = Literal["ok", "partial", "doubtful", "no_liver", "not_found"]


@dataclass(frozen=True)
class Finding:
    """Something that the user should know about a result."""

    code: str  # stable, for programs
    message: str  # a plain sentence, for people
    position_mm: tuple[float, float, float] | None = None  # where to look, in RAS


@dataclass(frozen=True)
class Assessment:
    """What the checks make of a mask. What a person makes of it is a verdict."""

    status: Status
    findings: tuple[Finding, ...] = ()

    def doubted(self, *doubts: Finding) -> "Assessment":
        """`doubtful`, if there is any doubt."""
        return Assessment("doubtful", doubts + self.findings) if doubts else self
