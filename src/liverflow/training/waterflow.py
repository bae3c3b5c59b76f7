"""Training the water flow method: the atlas, the transfer function's curves, and the classifier."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.methods.waterflow.atlas import Atlas
from liverflow.methods.waterflow.boundary import smooth_boundary
from liverflow.methods.waterflow.classifier import HIDDEN_UNITS, Classifier, network_inputs
from liverflow.methods.waterflow.features import FEATURES, segment_means
from liverflow.methods.waterflow.linking import select_liver
from liverflow.methods.waterflow.model import Contrast, Model
from liverflow.methods.waterflow.settings import SHIPPED, Settings
from liverflow.methods.waterflow.standardising import standardise
from liverflow.methods.waterflow.summary import trace_liver
from liverflow.modelfile import ModelFile
from liverflow.training.pairs import Pair
from liverflow.training.waterflow_atlas import learn_atlas, reference_on
from liverflow.training.waterflow_curves import Example, learn_curves

WEIGHT_DECAY = 1.0
# Between the steps of the averaging filter. Of those with the least error in volume, the middle one is taken.
OUTLINE_LEVELS = (0.22, 0.26, 0.3, 0.34, 0.38, 0.42, 0.46, 0.5, 0.54, 0.58, 0.62)
HIGHEST_LEVEL_WITH_CURVES = 0.46  # a higher one would undo their leaning, which is meant for unseen livers
MOST_SCANS_FOR_LEVEL = 40
MOST_SCANS_FOR_CURVES = 100  # they are held in memory together, at about 25 MB each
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
    """All that is learnt of one contrast from its own scans."""
    model = with_curves({name: learn_atlas(pairs, settings)}, pairs, settings, seed=seed)
    return with_classifier(model, pairs, seed=seed, progress=progress).contrasts[0]


def with_curves(
    atlases: Mapping[str, Atlas], pairs: Sequence[Pair], settings: Settings, *, seed: int = 0
) -> Model:
    """A model of these contrasts that lacks only its classifier.

    Each pair teaches the contrast that the alignment takes it for, as that is the one that would segment it.
    """
    contrasts = [Contrast(name, atlas, Classifier.untrained()) for name, atlas in atlases.items()]
    if settings.transfer == "curves":
        examples = []
        for pair in pairs[:: 1 + len(pairs) // MOST_SCANS_FOR_CURVES]:
            image = standardise(pair.scan, list(atlases.values()), settings)
            reference = reference_on(image.original, pair, settings)
            examples.append(Example(image.alignment.contrast, image.region(), reference[image.box]))
        curves = learn_curves(examples, len(contrasts), seed=seed)
        contrasts = [replace(each, curves=own) for each, own in zip(contrasts, curves, strict=True)]
    return Model(settings, tuple(contrasts))


def with_classifier(
    model: Model, pairs: Sequence[Pair], *, seed: int = 0, progress: Progress = lambda done, total: None
) -> Model:
    """`model` with one classifier of the segments that its flow finds, and one level for the outline."""
    settings = model.settings
    features, is_liver, kept = [], [], []
    for done, pair in enumerate(pairs, 1):
        trace = trace_liver(pair.scan, model)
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
    mean_errors = np.mean(errors, axis=0)
    level = float(np.median(np.compress(mean_errors == mean_errors.min(), OUTLINE_LEVELS)))
    if model.has_curves:
        level = min(level, HIGHEST_LEVEL_WITH_CURVES)
    contrasts = (replace(each, classifier=classifier, outline_level=level) for each in model.contrasts)
    return Model(settings, tuple(contrasts))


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
