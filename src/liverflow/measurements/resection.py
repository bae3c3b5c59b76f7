"""What an operation leaves and takes: volumes, and their ratios to the liver and to the bodies concerned."""

from __future__ import annotations

from dataclasses import dataclass
from math import hypot

from liverflow.measurements.standard import StandardVolume

Interval = tuple[float, float]


@dataclass(frozen=True)
class LiverPart:
    """The liver or a part of it."""

    volume_ml: float
    lesion_ml: float = 0.0

    @property
    def functional_ml(self) -> float:
        return self.volume_ml - self.lesion_ml


@dataclass(frozen=True)
class Figure:
    value: float
    interval: Interval | None = None  # 90 %; None where nothing in it is an estimate


@dataclass(frozen=True)
class Resection:
    """Every ratio leaves out the lesions, above the line and below it."""

    name: str | None
    segments: tuple[int, ...] | None  # removed; None where the user drew the remnant
    remnant_ml: Figure
    graft_ml: Figure
    remnant_lesion_ml: float
    remnant_percent: Figure  # of the functional liver
    standard_urata_percent: Figure | None  # the remnant, of the standard liver volume
    standard_vauthey_percent: Figure | None
    graft_to_recipient_percent: Figure | None  # by weight, with 1 mL as 1 g
    # Each less its lesions, so on the basis of the ratios. Releases up to 0.2 did not give these.
    remnant_functional_ml: Figure | None = None
    graft_functional_ml: Figure | None = None
    graft_percent: Figure | None = None


@dataclass(frozen=True)
class ResectionBasis:
    """What all the operations on one liver have in common."""

    liver: LiverPart
    volume_factors: Interval | None = None  # from the liver's volume to its interval
    standard: StandardVolume | None = None
    recipient_weight_kg: float | None = None

    def volume(self, volume_ml: float, margin_percent: float | None, per_ml: float = 1.0) -> Figure:
        """A part's volume, times `per_ml`. The errors of its share and of the outline are independent."""
        if margin_percent is None and self.volume_factors is None:
            return Figure(volume_ml * per_ml)
        margin_ml = (margin_percent or 0) / 100 * self.liver.volume_ml
        below, above = (hypot(margin_ml, volume_ml * (f - 1)) for f in self.volume_factors or (1, 1))
        return Figure(volume_ml * per_ml, (max(volume_ml - below, 0) * per_ml, (volume_ml + above) * per_ml))

    def share(self, volume_ml: float, margin_percent: float | None, of_ml: float) -> Figure:
        """`margin_percent` is of the whole liver, so it counts for more in a smaller `of_ml`."""
        if of_ml <= 0:
            return Figure(0.0)
        percent = 100 * volume_ml / of_ml
        if margin_percent is None:
            return Figure(percent)
        margin = margin_percent * self.liver.volume_ml / of_ml
        return Figure(percent, (max(percent - margin, 0.0), min(percent + margin, 100.0)))

    def resection(
        self,
        name: str | None,
        segments: tuple[int, ...] | None,
        remnant: LiverPart,
        margin_percent: float | None,
    ) -> Resection:
        graft = LiverPart(self.liver.volume_ml - remnant.volume_ml, self.liver.lesion_ml - remnant.lesion_ml)

        def percent_of(whole_ml: float | None, piece: LiverPart) -> Figure | None:
            return self.volume(piece.functional_ml, margin_percent, 100 / whole_ml) if whole_ml else None

        urata, vauthey = (self.standard.urata, self.standard.vauthey) if self.standard else (None, None)
        return Resection(
            name,
            segments,
            remnant_ml=self.volume(remnant.volume_ml, margin_percent),
            graft_ml=self.volume(graft.volume_ml, margin_percent),
            remnant_lesion_ml=remnant.lesion_ml,
            remnant_percent=self.share(remnant.functional_ml, margin_percent, self.liver.functional_ml),
            standard_urata_percent=percent_of(urata.volume_ml if urata else None, remnant),
            standard_vauthey_percent=percent_of(vauthey.volume_ml if vauthey else None, remnant),
            graft_to_recipient_percent=percent_of(1000 * (self.recipient_weight_kg or 0), graft),
            remnant_functional_ml=self.volume(remnant.functional_ml, margin_percent),
            graft_functional_ml=self.volume(graft.functional_ml, margin_percent),
            graft_percent=self.share(graft.functional_ml, margin_percent, self.liver.functional_ml),
        )
