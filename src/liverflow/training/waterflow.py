"""Training the water flow method: the atlas, then the classifier of its segments."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.classifier import HIDDEN_UNITS, Classifier, network_inputs
from liverflow.methods.waterflow.features import FEATURES, segment_means
from liverflow.methods.waterflow.linking import select_liver
from liverflow.methods.waterflow.model import Contrast, Model
from liverflow.methods.waterflow.settings import SHIPPED, Settings
from liverflow.methods.waterflow.summary import trace_liver
from liverflow.modelfile import ModelFile
from liverflow.training.pairs import Pair
from liverflow.training.waterflow_atlas import learn_atlas, reference_on

WEIGHT_DECAY = 1.0
# Between the steps of the averaging filter. The one with the least error in volume is taken.
OUTLINE_LEVELS = (0.22, 0.26, 0.3, 0.34, 0.38, 0.42, 0.46, 0.5, 0.54, 0.58, 0.62)
MOST_SCANS_FOR_LEVEL = 40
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
    contrast = fit_contrast("", pairs, settings, seed=seed, progress=progress)
    return Model(settings, (contrast,)).to_file(training_data=training_data, licence=licence)


def fit_contrast(
    name: str,
    pairs: Sequence[Pair],
    settings: Settings,
    *,
    seed: int = 0,
    progress: Progress = lambda done, total: None,
) -> Contrast:
    """The atlas, a classifier of the segments that the flow finds with it, and the outline's level."""
    contrast = Contrast(name, learn_atlas(pairs, settings), Classifier.untrained())
    features, is_liver, kept = [], [], []
    for done, pair in enumerate(pairs, 1):
        trace = trace_liver(pair.scan, Model(settings, (contrast,)))
        reference = reference_on(trace.original, pair, settings)
        features.append(trace.features)
        is_liver.append(segment_means(trace.segments, reference) > 0.5)
        if done % (1 + len(pairs) // MOST_SCANS_FOR_LEVEL) == 0:
            kept.append((trace.segments, trace.features, reference.sum()))
        progress(done, len(pairs))
    classifier = fit_classifier(np.vstack(features), np.concatenate(is_liver), seed=seed)
    errors = []
    for segments, described, true_size in kept:
        outline = smooth_boundary(
            select_liver(segments, classifier.probability(described), settings), settings
        )
        errors.append([abs(np.count_nonzero(outline > level) / true_size - 1) for level in OUTLINE_LEVELS])
    level = OUTLINE_LEVELS[np.mean(errors, axis=0).argmin()]
    return replace(contrast, classifier=classifier, outline_level=level)


def fit_classifier(features: Array, is_liver: Array, *, seed: int) -> Classifier:
    """Fit the perceptron. A larger segment weighs more, as a mistake on it costs more."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    if not is_liver.any():
        raise InputError("the water flow found no liver segments to learn from: check the label")
    if is_liver.all():  # as on a few slices through the middle of the liver
        return replace(Classifier.untrained(), output_bias=np.ones(1))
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
