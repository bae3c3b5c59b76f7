"""This module defines the scan that every kind starts from."""

from dataclasses import dataclass

import numpy as np

SEQUENCES = ("t2", "t1", "t1-opposed")
LIVER, KIDNEYS, SPLEEN = 1, (2, 3), 4


@dataclass(frozen=True, eq=False)
class Patient:
    """A patient is a scan and its organ labels, with axes towards right, anterior and superior."""

    image: np.ndarray
    labels: np.ndarray
    spacing_mm: tuple
    sequence: str

    def __post_init__(self):
        if self.sequence not in SEQUENCES:
            raise ValueError(f"The sequence must be one of {SEQUENCES}, not {self.sequence!r}.")
        if self.image.ndim != 3 or self.image.shape != self.labels.shape:
            raise ValueError("The image and the labels must be volumes of the same shape.")
        if not (self.labels == LIVER).any():
            raise ValueError("The labels hold no liver.")
