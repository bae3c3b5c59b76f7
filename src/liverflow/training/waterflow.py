"""Training the water flow method: the atlas, then the classifier of its segments."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from liverflow.errors import InputError
from liverflow.methods.waterflow import SHIPPED, Model, Settings, trace_liver
from liverflow.methods.waterflow.classifier import HIDDEN_UNITS, Classifier, network_inputs
from liverflow.methods.waterflow.features import FEATURES, segment_means
from liverflow.modelfile import ModelFile
from liverflow.training.pairs import Pair
from liverflow.training.waterflow_atlas import learn_atlas, reference_on
from liverflow.volume import Array

WEIGHT_DECAY = 1.0
Progress = Callable[[int, int], None]


def train_waterflow(
    pairs: Sequence[Pair],
    *,
    training_data: str,
    licence: str,
    seed: int = 0,
    progress: Progress = lambda done, total: None,
    settings: Settings = SHIPPED,
) -> ModelFile:
    """A model from labelled scans of one protocol. `progress` is called with (done, total)."""
    model = fit_model(pairs, settings, seed=seed, progress=progress)
    return model.to_file(training_data=training_data, licence=licence)


def fit_model(
    pairs: Sequence[Pair], settings: Settings, *, seed: int = 0, progress: Progress = lambda done, total: None
) -> Model:
    """The atlas, and a classifier of the segments that the flow finds with it."""
    model = Model(settings, learn_atlas(pairs, settings), Classifier.untrained())
    features, is_liver = [], []
    for done, pair in enumerate(pairs, 1):
        trace = trace_liver(pair.scan, model)
        features.append(trace.features)
        is_liver.append(segment_means(trace.segments, reference_on(trace.original, pair, settings)) > 0.5)
        progress(done, len(pairs))
    return replace(model, classifier=fit_classifier(np.vstack(features), np.concatenate(is_liver), seed=seed))


def fit_classifier(features: Array, is_liver: Array, *, seed: int) -> Classifier:
    """Fit the perceptron. A larger segment weighs more, as a mistake on it costs more."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    if is_liver.all() or not is_liver.any():
        missing = "other" if is_liver.any() else "liver"
        raise InputError(f"the water flow found no {missing} segments to learn from: check the label")
    scaler = StandardScaler().fit(network_inputs(features))
    weights = np.sqrt(features[:, FEATURES.index("area_mm2")])
    network = MLPClassifier(
        (HIDDEN_UNITS,), "tanh", solver="lbfgs", alpha=WEIGHT_DECAY, max_iter=300, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(scaler.transform(network_inputs(features)), is_liver, weights / weights.mean())
    hidden = network.coefs_[0] / scaler.scale_[:, None]
    biases = network.intercepts_[0] - scaler.mean_ @ hidden
    return Classifier(hidden, biases, network.coefs_[1][:, 0], network.intercepts_[1])
