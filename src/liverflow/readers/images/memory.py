"""Images that nibabel or SimpleITK has already loaded. Neither is imported: the caller did that."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from liverflow.errors import InputError
from liverflow.imaging.volume import Array, Source
from liverflow.readers.images import nifti
from liverflow.readers.images.image import Image
from liverflow.readers.refusals import name_of, refusing
from liverflow.readers.space import LPS_TO_RAS, affine_of


def adopt_image(image: object) -> Image:
    if "nibabel" in sys.modules and isinstance(image, sys.modules["nibabel"].spatialimages.SpatialImage):
        return _from_nibabel(image)
    if "SimpleITK" in sys.modules and isinstance(image, sys.modules["SimpleITK"].Image):
        return _from_simpleitk(image)
    is_pillow = "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image)
    if is_pillow or (
        isinstance(image, np.ndarray) and image.ndim > 1 and image.shape[2:] in ((), (3,), (4,))
    ):
        from liverflow.readers.images.picture import from_array, pixels_of

        return from_array(image if isinstance(image, np.ndarray) else pixels_of(image))  # type: ignore[arg-type]
    raise InputError(
        f"cannot read a {type(image).__name__}: give a path, a 2D array, a Volume(array, affine), "
        "or a nibabel or SimpleITK image"
    )


def _from_nibabel(image: Any) -> Image:
    path = Path(image.get_filename()) if image.get_filename() else None
    name = name_of(path)
    is_nifti = isinstance(image, sys.modules["nibabel"].Nifti1Pair)
    if image.affine is None or (isinstance(image, sys.modules["nibabel"].AnalyzeImage) and not is_nifti):
        raise InputError(f"{name}: has no affine of its own, so left and right are unknown")
    affine, source = np.asarray(image.affine, float), Source(path=path)
    if is_nifti:
        affine = nifti.in_mm(affine, image.header)
        # nibabel invents an affine when neither form is set, which `affine_mm` refuses.
        with refusing(name, "NIfTI"):
            if np.allclose(nifti.affine_mm(name, image.header), affine, atol=1e-4):
                source = nifti.source_of(path, image.header)

    def read_array() -> Array:
        with refusing(name, "an image"):
            array = np.asarray(image.dataobj)
        if array.dtype.names:
            raise InputError(f"{name}: its voxels are not grey values")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    shape = tuple(map(int, image.shape)) + (1,) * (3 - len(image.shape))
    return Image(shape, affine, source, read_array)


def _from_simpleitk(image: Any) -> Image:
    count = image.GetDimension()
    if count < 3:
        raise InputError(f"the image: has {count} dimensions, but a volume of 3 is needed")
    modality = image.GetMetaData("0008|0060").strip() if image.HasMetaDataKey("0008|0060") else ""
    axes = (np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing())[:3, :3].T
    channels = image.GetNumberOfComponentsPerPixel()

    def read_array() -> Array:
        array: Array = sys.modules["SimpleITK"].GetArrayFromImage(image).T
        return np.moveaxis(array, 0, -1) if channels > 1 else array

    affine = LPS_TO_RAS @ affine_of(axes, np.array(image.GetOrigin()[:3]))
    return Image((*image.GetSize(), channels), affine, Source(), read_array, modality=modality or None)
