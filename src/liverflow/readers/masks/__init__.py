"""Masks from liverflow and from other programs, read back onto the grid of their scan."""

from liverflow.readers.masks.pieces import Legend
from liverflow.readers.masks.reading import DrawnLabel, read_mask, series_drawn_on

__all__ = ["DrawnLabel", "Legend", "read_mask", "series_drawn_on"]
