"""Runs with a loaded model. They are not in `__main__`, which a new process cannot import."""

import resource
from functools import partial

import liverflow
from benchmarks.speed import inputs
from benchmarks.speed.clocks import median_seconds


def loaded_cost(path, repeats):
    segmenter, scan = liverflow.Segmenter(), liverflow.read(path)
    seconds = median_seconds(partial(segmenter.segment, scan), repeats)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def map_seconds(data, folder, repeats):
    """What a map from another breath-hold adds to a loaded run."""
    scan, fat_map = inputs.scan_and_fat_map(data, folder)
    segment = partial(liverflow.Segmenter().segment, scan)
    return median_seconds(partial(segment, maps={"fat": fat_map}), repeats) - median_seconds(segment, repeats)
