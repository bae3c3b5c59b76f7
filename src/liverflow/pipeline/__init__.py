"""The whole run: read, segment, check, measure, write."""

from liverflow.pipeline.folders import measure_to_folder, segment_to_folder
from liverflow.pipeline.options import Options
from liverflow.pipeline.public import (
    Result,
    Segmenter,
    accept,
    decide_lesions,
    history,
    load,
    measure,
    reject,
    segment,
)

__all__ = [
    "Options",
    "Result",
    "Segmenter",
    "accept",
    "decide_lesions",
    "history",
    "load",
    "measure",
    "measure_to_folder",
    "reject",
    "segment",
    "segment_to_folder",
]
