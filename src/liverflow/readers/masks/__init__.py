"""Masks from liverflow and from other programs, read back onto the grid of their scan."""

from liverflow.readers.masks.pieces import Legend
from liverflow.readers.masks.reading import Drawn, read_mask, series_drawn_on

__all__ = ["Drawn", "Legend", "read_mask", "series_drawn_on"]
