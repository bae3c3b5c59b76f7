"""How one liver lies in two images: a shift, a rotation and a smooth warp, with a test of fit."""

from liverflow.alignment.fitting import Aligner, Alignment, align
from liverflow.alignment.warp import Warp

__all__ = ["Aligner", "Alignment", "Warp", "align"]
