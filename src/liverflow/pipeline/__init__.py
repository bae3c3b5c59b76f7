"""The whole run: read, segment, check, measure, write."""

from liverflow.pipeline.folders import measure_to_folder, segment_to_folder
from liverflow.pipeline.options import Options
from liverflow.pipeline.public import Result
from liverflow.pipeline.segmenter import Segmenter, segment
from liverflow.pipeline.supplied import measure

__all__ = ["Options", "Result", "Segmenter", "measure", "measure_to_folder", "segment", "segment_to_folder"]
