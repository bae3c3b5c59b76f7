"""The stages on one slice, as the paper's figures show them."""

from __future__ import annotations

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.methods.waterflow.atlas import WHITE
from liverflow.methods.waterflow.explanations import explanations
from liverflow.methods.waterflow.features import FEATURES, segment_means
from liverflow.methods.waterflow.model import Model
from liverflow.methods.waterflow.summary import Trace
from liverflow.methods.waterflow.transfer import liver_likeness, transfer
from liverflow.segmentation.prediction import Stages


def stages_of(trace: Trace, model: Model) -> Stages:
    """The slice with the most liver. The transfer function is the one at the liver's centroid."""
    index = trace.liver.sum(axis=(0, 1)).argmax()
    images = {
        "Original": trace.original.array,
        "Vessels removed": trace.without_vessels,
        "After the transfer function": trace.enhanced,
        "Smoothed terrain": trace.terrain,
        "Statistical liver map": trace.liver_map,
        "Stopping of rainfall": trace.rain,
        "Water amount": trace.water,
        "Candidate segments": trace.segments > 0,
        "Classified as liver": trace.classified,
        "Final boundary": trace.liver,
    }
    greys = np.arange(WHITE + 1, dtype=np.float32)
    at_centroid = Volume(greys[:, None, None], np.diag([1e-9, 1, 1, 1]))
    curves = {
        "Liver grey levels": liver_likeness(greys, trace.contrast.atlas),
        "Transfer function": transfer(
            at_centroid, trace.contrast.atlas, np.eye(4), model.settings.transfer
        ).ravel(),
    }
    segments = {
        "segment": np.arange(1, len(trace.features) + 1),
        "slice": segment_means(trace.segments, np.indices(trace.segments.shape)[2]).round().astype(int),
        **dict(zip(FEATURES, trace.features.T, strict=True)),
        "probability": trace.probability,
        "is_liver": segment_means(trace.segments, trace.classified).round().astype(int),
    }
    shown = {title: image[..., index].astype(np.float32) for title, image in images.items()}
    liver = np.argwhere(trace.liver[..., index])
    return Stages(
        shown,
        curves,
        images | {"Candidate segments": trace.segments},
        segments,
        explanations(model.settings, is_slice=trace.original.is_slice),
        trace.original.position_mm([*liver.mean(axis=0), index]) if liver.size else None,
    )
