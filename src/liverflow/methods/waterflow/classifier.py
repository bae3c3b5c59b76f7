"""The 8-12-1 perceptron that tells liver segments from others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.features import FEATURES

HIDDEN_UNITS = 12
_SPANS_DECADES = np.isin(FEATURES, ("contrast", "area_mm2"))


@dataclass(frozen=True, eq=False)
class Classifier:
    hidden_weights: Array  # by feature and unit; they include the scaling of the features
    hidden_biases: Array
    output_weights: Array
    output_bias: Array

    @classmethod
    def untrained(cls) -> Classifier:
        """A classifier that gives every segment 0.5."""
        units = np.zeros(HIDDEN_UNITS)
        return cls(np.zeros((len(FEATURES), HIDDEN_UNITS)), units, units, np.zeros(1))

    def probability(self, features: Array) -> Array:
        """For each row of features, the probability of liver."""
        hidden = np.tanh(network_inputs(features) @ self.hidden_weights + self.hidden_biases)
        return np.asarray(expit(hidden @ self.output_weights + self.output_bias))


def network_inputs(features: Array) -> Array:
    return np.where(_SPANS_DECADES, np.log1p(np.abs(features)), features)
