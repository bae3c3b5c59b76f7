"""Masks as the images of other libraries."""

from __future__ import annotations

import gzip
from typing import Any

import numpy as np

from liverflow.errors import LiverflowError
from liverflow.imaging.volume import Volume
from liverflow.readers.space import LPS_TO_RAS
from liverflow.writers.nifti import render_nifti


def as_nibabel(image: Volume) -> Any:
    """With the header that the file would have."""
    from nibabel.nifti1 import Nifti1Image
    from nibabel.nifti2 import Nifti2Image

    content = gzip.decompress(render_nifti(image))
    return (Nifti2Image if content[4:7] == b"n+2" else Nifti1Image).from_bytes(content)


def as_simpleitk(image: Volume) -> Any:
    try:
        import SimpleITK
    except ImportError as error:
        raise LiverflowError("SimpleITK is not installed: run  pip install SimpleITK") from error
    lps, spacing_mm = LPS_TO_RAS @ image.affine, image.spacing_mm
    converted = SimpleITK.GetImageFromArray(np.ascontiguousarray(image.array.T))
    converted.SetSpacing(spacing_mm.tolist())
    converted.SetOrigin(lps[:3, 3].tolist())
    converted.SetDirection((lps[:3, :3] / spacing_mm).ravel().tolist())
    return converted
