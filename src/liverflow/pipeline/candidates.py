"""Proposing lesions. What the model proposes is a candidate until a person confirms it."""

from liverflow.imaging.volume import Volume
from liverflow.methods.lesions.finder import shipped_finder
from liverflow.segmentation.lesions import proposed_lesions
from liverflow.segmentation.regions import Origin, Region


def propose(scan: Volume, liver: Region) -> list[Region]:
    finder = shipped_finder()
    sighting = finder.look(scan, liver.labels)
    return proposed_lesions(sighting.sure, Origin("model", finder.model))
