"""A scan, and what is measured on it once."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from .fields import blur, doubled, largest_part, ramp, signed_distance_mm

SEQUENCES = ("t2", "t1", "t1-opposed")
MARGIN_MM = 36

# Signal as a multiple of healthy liver's, in the order of SEQUENCES.
TISSUES = {
    "fluid": (3.6, 0.38, 0.37),
    "bile": (3.2, 0.5, 0.48),
    "mucus": (2.9, 0.62, 0.6),
    "pus": (2.5, 0.52, 0.5),
    "blood": (1.7, 1.35, 1.3),
    "tumour": (1.75, 0.68, 0.68),
    "necrosis": (2.8, 0.48, 0.46),
    "haemangioma": (2.8, 0.58, 0.57),
    "coagulum": (0.7, 1.25, 1.22),
    "fibrosis": (0.7, 0.6, 0.58),
    "oedema": (1.6, 0.8, 0.8),
    "muscle": (0.65, 0.72, 0.7),
    "bowel wall": (1.15, 0.72, 0.68),
    "stool": (0.55, 0.6, 0.45),
    "collapsed lung": (1.45, 0.72, 0.7),
    "gas": (0.08, 0.07, 0.07),
}


class Patient:
    """A scan with axes towards right, anterior, superior. Labels: 1 liver, 2 and 3 kidneys, 4 spleen.

    The maps cover `box`, the liver with a margin and the chest above. Positions are from its first voxel.
    """

    def __init__(self, image, labels, spacing_mm, sequence):
        if sequence not in SEQUENCES:
            raise ValueError(f"sequence must be one of {SEQUENCES}, not {sequence!r}")
        self.image = np.ascontiguousarray(image, np.float32)
        self.labels = np.ascontiguousarray(labels, np.uint8)
        self.spacing_mm = tuple(float(step) for step in spacing_mm)
        self.sequence = sequence
        self.liver = self.labels == 1
        if self.image.ndim != 3 or self.image.shape != self.liver.shape or not self.liver.any():
            raise ValueError("image and labels must be volumes of one shape, with a liver")
        spans = ndimage.find_objects(self.liver.view(np.uint8))[0]
        margins = [2 * round(MARGIN_MM / step / 2) for step in self.spacing_mm]
        self.box = tuple(
            slice(max(span.start // 2 * 2 - margin, 0), min(span.stop + margin, size))
            for span, margin, size in zip(spans, margins, self.image.shape, strict=True)
        )
        self.box = (*self.box[:2], slice(self.box[2].start, self.image.shape[2]))
        self.shape = self.image[self.box].shape
        self.liver_signal = float(np.median(self.image[self.liver]))
        self._coarse_mm = (2 * self.spacing_mm[0], 2 * self.spacing_mm[1], self.spacing_mm[2])

    def pick(self, t2, t1, opposed=None):
        """The value for this sequence; opposed phase follows in-phase unless it is given."""
        return {"t2": t2, "t1": t1, "t1-opposed": t1 if opposed is None else opposed}[self.sequence]

    def signal(self, tissue):
        """The signal of a tissue in this scan."""
        return self.healthy_signal * self.pick(*TISSUES[tissue])

    @cached_property
    def healthy_signal(self):
        """The liver's signal without the loss that its fat causes in opposed phase."""
        spleen = self.image[self.labels == 4]
        if self.sequence != "t1-opposed" or not spleen.size:
            return self.liver_signal
        return max(self.liver_signal, 1.15 * float(np.median(spleen)))

    @cached_property
    def fat_signal(self):
        """The signal of abdominal fat."""
        if self.sequence == "t2":
            return 0.58 * self.liver_signal
        around = self.image[self.box][(self.skin_mm > self.wall_mm) & (self.labels[self.box] == 0)]
        return max(float(np.percentile(around, 92)), 1.4 * self.healthy_signal)

    @cached_property
    def noise_signal(self):
        """The standard deviation of the fine grain in the liver."""
        image = self.image[self.box]
        detail = image - ndimage.uniform_filter(image, (5, 5, 1))
        return 1.4 * float(np.median(np.abs(detail[self.outside_mm < -6])))

    @cached_property
    def outside_mm(self):
        """Signed distance to the liver."""
        liver = self.liver[self.box]
        coarse = signed_distance_mm(liver[::2, ::2], self._coarse_mm)
        distance = doubled(coarse - np.sign(coarse) * self.spacing_mm[0], self.shape)
        distance = np.where(liver, np.minimum(distance, -0.8), np.maximum(distance, 0.8))
        distance = ndimage.uniform_filter(distance, (3, 3, 1))
        return np.where(liver, np.minimum(distance, -0.2), np.maximum(distance, 0.2))

    @cached_property
    def outward(self):
        """The liver's smoothed outward normal, shorter where it is ambiguous."""
        smooth = blur(self.outside_mm[::2, ::2], 9, self._coarse_mm)
        slopes = np.array(np.gradient(smooth, *self._coarse_mm))
        slopes /= np.maximum(np.linalg.norm(slopes, axis=0), 0.55)
        return np.array([doubled(slope, self.shape) for slope in slopes])

    @cached_property
    def body(self):
        """The trunk in the whole scan, at every second pixel."""
        solid = ndimage.uniform_filter(self.image[::2, ::2], (3, 3, 1)) > 0.22 * self.liver_signal
        solid = largest_part(ndimage.binary_opening(solid, np.ones((3, 3, 1))) | self.liver[::2, ::2])
        # A convex outline, steadied across slices, bridges the places where the wall is dark.
        body = np.ones_like(solid)
        across, along = np.indices(solid.shape[:2], dtype=np.float32)
        for angle in np.linspace(0, 2 * np.pi, 24, endpoint=False):
            height = (across * float(np.cos(angle)) + along * float(np.sin(angle)))[:, :, None]
            reach = np.where(solid, height, -1e4).max((0, 1))
            body &= height <= ndimage.median_filter(reach, 5, mode="mirror")
        return body

    @cached_property
    def skin_mm(self):
        """Depth under the skin, within each slice."""
        body = self.body[:, :, self.box[2]]
        planes = [ndimage.distance_transform_edt(plane, self._coarse_mm[:2]) for plane in body.T]
        depth = blur(
            np.array(planes).T[self.box[0].start // 2 :, self.box[1].start // 2 :], 4, self._coarse_mm
        )
        return doubled(depth, self.shape)

    @cached_property
    def wall_mm(self):
        """The thickness of the body wall over the liver."""
        return float(np.percentile(self.skin_mm[np.abs(self.outside_mm) < 1.5], 8))

    @cached_property
    def spine_mm(self):
        """Rough distance to the spine and the muscles of the back."""
        across, along = np.nonzero(self.body[:, :, (self.box[2].start + self.box[2].stop) // 2])
        middle = np.median(across)
        back, front = np.percentile(along[np.abs(across - middle) < 6], [0, 100])
        x_mm = (np.arange(self.box[0].start, self.box[0].stop) - 2 * middle) * self.spacing_mm[0]
        y_mm = (np.arange(self.box[1].start, self.box[1].stop) - 2 * (back + 0.38 * (front - back))) * (
            self.spacing_mm[1]
        )
        distance = np.hypot(x_mm[:, None], np.maximum(y_mm, 0)) - 22
        return np.broadcast_to(distance.astype(np.float32)[:, :, None], self.shape)

    @cached_property
    def mobility(self):
        """How freely tissue gives way: 0 at the skin, in the spine and at the sides of the box."""
        free = ramp(self.skin_mm, 0.4 * self.wall_mm, self.wall_mm + 18) * ramp(self.spine_mm, -5, 25)
        for axis, (span, size) in enumerate(zip(self.box, self.image.shape, strict=True)):
            place_mm = np.arange(self.shape[axis], dtype=np.float32) * self.spacing_mm[axis]
            fade = ramp(place_mm, 0, 32) if span.start else np.ones_like(place_mm)
            if span.stop < size:
                fade = fade * ramp(place_mm[::-1], 0, 32)
            free *= fade.reshape([-1 if other == axis else 1 for other in range(3)])
        return free
