"""Each region's signal through the phases of a dynamic study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

PhaseName = Literal["precontrast", "arterial", "portal", "delayed", "hepatobiliary"]
Obstacle = Literal["not_aligned", "phase_unknown", "scaling_differs", "no_precontrast", "not_mri"]
OBSTACLES: dict[Obstacle, str] = {
    "not_aligned": "Its liver could not be matched with the result's, so it has no figures.",
    "phase_unknown": "Its phase is unknown, so it has no ratios.",
    "scaling_differs": "Its sequence or scaling differs from that before contrast, so it has no ratios.",
    "no_precontrast": "No series before contrast was measured, so it has no relative enhancement.",
    "not_mri": "The series is CT, so it has no ratios.",
}


@dataclass(frozen=True)
class Phase:
    """What the headers say of one series of a dynamic study."""

    series: str | None
    name: PhaseName | None
    time_s: float | None  # from the first series
    delay_s: float | None  # from the injection, where a header states it
    scale: tuple[object, ...]  # signals compare only where this is equal


@dataclass(frozen=True)
class Enhancement:
    """The figures of one phase. The mappings are by structure."""

    series: str | None
    phase: PhaseName | None
    time_s: float | None
    delay_s: float | None
    signal: dict[str, float]  # the median, in the scanner's own units
    relative_enhancement_percent: dict[str, float]
    liver_to_spleen_ratio: float | None
    obstacle: Obstacle | None  # why a figure is missing
    note: str | None  # the same for people


def enhancement(
    phases: Sequence[Phase], signals: Sequence[Mapping[str, float] | None], *, is_ct: bool = False
) -> tuple[Enhancement, ...]:
    """`signals` has each phase's medians, or None for one that could not be aligned."""
    before = [
        (phase, signal)
        for phase, signal in zip(phases, signals, strict=True)
        if phase.name == "precontrast" and signal
    ]
    found = []
    for phase, signal in zip(phases, signals, strict=True):
        baselines = [its_signal for its_phase, its_signal in before if its_phase.scale == phase.scale]
        reasons: dict[Obstacle, bool] = {
            "not_aligned": signal is None,
            "not_mri": is_ct,
            "phase_unknown": phase.name is None,
            "no_precontrast": not before,
            "scaling_differs": not baselines,
        }
        obstacle = next((name for name, holds in reasons.items() if holds), None)
        signal = dict(signal or {})
        relative = (
            {}
            if obstacle
            else _relative_percent(signal, signal if phase.name == "precontrast" else baselines[-1])
        )
        ratio = _liver_to_spleen(signal) if obstacle in (None, "no_precontrast") else None
        note = OBSTACLES[obstacle] if obstacle else None
        found.append(
            Enhancement(
                phase.series, phase.name, phase.time_s, phase.delay_s, signal, relative, ratio, obstacle, note
            )
        )
    return tuple(found)


def _relative_percent(signal: Mapping[str, float], baseline: Mapping[str, float]) -> dict[str, float]:
    return {
        name: 100 * (value / baseline[name] - 1)
        for name, value in signal.items()
        if baseline.get(name, 0) > 0
    }


def _liver_to_spleen(signal: Mapping[str, float]) -> float | None:
    return signal["liver"] / signal["spleen"] if "liver" in signal and signal.get("spleen", 0) > 0 else None
