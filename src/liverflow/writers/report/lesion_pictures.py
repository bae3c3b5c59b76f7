"""Small axial pictures around a lesion, at one scale whatever the scan's grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from liverflow.anatomy.structures import LESION
from liverflow.imaging.grid import box_around, crop, resample
from liverflow.imaging.slice_names import slice_name_at
from liverflow.imaging.volume import Array, Volume
from liverflow.segmentation.regions import Region
from liverflow.writers.report.pictures import data_url, jpeg, radiological, scaled

PIXELS = 160
_WINDOW_SPREADS = 7  # to either side of the liver's signal


@dataclass(frozen=True)
class Picture:
    url: str
    slice_name: str


class LesionPictures:
    def __init__(self, scan: Volume, liver: Region) -> None:
        self._scan = scan
        signal = scan.array[liver.box][::2, ::2, ::2][liver.cropped[::2, ::2, ::2]]
        low, middle, high = np.percentile(signal, [25, 50, 75]) if signal.size else (0, 0, 1)
        reach = _WINDOW_SPREADS * (high - low) / 1.35
        self._window = float(middle - reach), float(middle + reach)

    def around(self, position_mm: Array, field_mm: float, lesions: Sequence[Region]) -> Picture:
        """With the lesions outlined; with none, a bare picture of that place."""
        pixel_mm = field_mm / PIXELS
        affine = np.diag([pixel_mm, pixel_mm, 1, 1])
        affine[:3, 3] = position_mm - np.array([1, 1, 0]) * (field_mm - pixel_mm) / 2

        def cut(image: Volume, outside: float) -> Array:
            return radiological(resample(image, (PIXELS, PIXELS, 1), affine, outside=outside).array[..., 0])

        near = crop(self._scan, box_around(position_mm[:, None], self._scan, field_mm))
        grey = scaled(cut(near, self._window[0]), *self._window)
        picture = Image.fromarray(np.rint(255 * grey).astype(np.uint8)).convert("RGB")
        for lesion in lesions:
            mask = Volume(lesion.cropped.view(np.uint8), crop(self._scan, lesion.box).affine)
            inside = Image.fromarray(np.uint8(255) * (cut(mask, 0) > 0.5))
            rim = np.asarray(inside.filter(ImageFilter.MaxFilter(3))) > np.asarray(inside)
            picture.paste(LESION.colour, mask=Image.fromarray(rim))
        return Picture(data_url(jpeg(picture, 80)), slice_name_at(self._scan, position_mm.tolist()))
