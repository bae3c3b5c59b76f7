"""Proposing lesions. What the model proposes is a candidate until a person confirms it."""

from liverflow.imaging.volume import Volume
from liverflow.methods.lesions.finder import shipped_finder
from liverflow.segmentation.lesions import proposed_lesions
from liverflow.segmentation.regions import Origin, Region


def propose(scan: Volume, liver: Region, threads: int = 1) -> list[Region]:
    finder = shipped_finder()
    sighting = finder.look(scan, liver.labels, threads)
    return proposed_lesions(sighting.sure, Origin("model", finder.model))
