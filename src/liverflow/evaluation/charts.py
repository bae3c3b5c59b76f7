"""The positions of marks and ticks in the evaluation page's charts, as shares of the plot area."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from liverflow.evaluation.cases import Case
from liverflow.evaluation.folders import Evaluation

LIMITS_OF_AGREEMENT_SD = 1.96
_DICE_BINS = 40


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, title: str, values: Sequence[float], *, least_span: float) -> Axis:
        """About five round steps that cover the values."""
        low, high = min(values), max(values)
        margin = max(least_span - (high - low), 0) / 2
        low, high = low - margin, high + margin
        decade = 10 ** math.floor(math.log10((high - low) / 6))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor * 6 >= high - low - 1e-9)
        return cls(title, math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step, step)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        values = (
            self.low + index * self.step for index in range(round((self.high - self.low) / self.step) + 1)
        )
        return [(self.share(value), f"{round(value, 9) + 0:g}") for value in values]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    dots: list[tuple[float, float, Case]]
    levels: list[tuple[float, str]]  # horizontal lines with their labels


def dice_spread(evaluation: Evaluation) -> Chart:
    """A histogram made of one dot for each case."""
    x = Axis.around("Dice", [min(evaluation.cases[0].scores.dice, 0.9), 1.0], least_span=0.1)
    heights: Counter[int] = Counter()
    stacked = []
    for case in evaluation.cases:
        column = round(x.share(case.scores.dice) * _DICE_BINS)
        heights[column] += 1
        stacked.append((column / _DICE_BINS, heights[column], case))
    y = Axis.around("Cases", [0, max(5, *heights.values())], least_span=1)
    return Chart(x, y, [(across, y.share(height), case) for across, height, case in stacked], [])


def bland_altman(evaluation: Evaluation) -> Chart:
    """The difference of the two volumes against their mean, with the bias and limits of agreement."""
    error = evaluation.volume_error_ml()
    bias = error.mean or 0.0
    levels = {"bias": bias}
    if error.sd:
        levels |= {
            f"{sign * LIMITS_OF_AGREEMENT_SD:+} SD": bias + sign * LIMITS_OF_AGREEMENT_SD * error.sd
            for sign in (1, -1)
        }
    cases, means, differences = zip(
        *((case, (ours + theirs) / 2, ours - theirs) for case, ours, theirs in evaluation.volumes_ml()),
        strict=True,
    )
    x = Axis.around("Mean of the two volumes (mL)", means, least_span=1)
    y = Axis.around("Prediction less reference (mL)", [0, *differences, *levels.values()], least_span=1)
    return Chart(
        x,
        y,
        list(zip(map(x.share, means), map(y.share, differences), cases, strict=True)),
        [(y.share(value), f"{name}: {value:+.0f}") for name, value in levels.items()],
    )
