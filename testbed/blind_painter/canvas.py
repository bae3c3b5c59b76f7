"""The canvas holds a working copy of a scan, with the anatomy and signal levels measured from it."""

import numpy as np
from scipy import ndimage

from .fields import enlarge, hull_distance_mm, largest_part, ramp, random_field, signed_distance_mm
from .patient import KIDNEYS, LIVER, SPLEEN


class Canvas:
    """A canvas covers the trunk, and its liver is wherever `liver_mm` is positive."""

    def __init__(self, patient, random):
        self.patient, self.random = patient, random
        self.spacing_mm = tuple(float(step) for step in patient.spacing_mm)
        self.is_t2, self.is_opposed = patient.sequence == "t2", patient.sequence == "t1-opposed"
        liver = patient.labels == LIVER
        self.liver_level = float(np.median(patient.image[liver]))
        shadow = (patient.image.mean(axis=2) > 0.2 * self.liver_level) | liver.any(axis=2)
        spans = ndimage.find_objects(shadow.astype(np.uint8))[0]
        self.box = tuple(slice(max(span.start - 4, 0), span.stop + 4) for span in spans)
        self.image = np.array(patient.image[self.box], np.float32, order="C")
        self.labels = np.ascontiguousarray(patient.labels[self.box])
        self.shape = self.image.shape
        grid = np.indices(self.shape, np.float32, sparse=True)
        self.axes_mm = [index * step for index, step in zip(grid, self.spacing_mm, strict=True)]
        self.liver_mm = signed_distance_mm(self.labels == LIVER, self.spacing_mm)
        self.liver_points_mm = self.points_mm(self.labels == LIVER)
        self.textures, self.background = {}, patient.image
        self._measure_body()
        self._measure_signal()

    def _measure_body(self):
        labels = self.labels[::3, ::3]
        body = ndimage.uniform_filter(self.image[::3, ::3], (2, 2, 3)) > 0.17 * self.liver_level
        body = largest_part(body | (labels > 0))
        if self.is_t2:
            # With fat suppressed the wall fades out in some slices, so their neighbours stand in for them.
            body = ndimage.maximum_filter1d(body, 9, axis=2)
        # Filling between the outermost tissue closes the lungs, even where the chest wall is faint.
        across, along = body.cumsum(0), body.cumsum(1)
        body |= (across > 0) & (across < across[-1]) & (along > 0) & (along < along[:, -1:])
        body = np.pad(body, ((1, 1), (1, 1), (0, 0)))
        depth_mm = ndimage.distance_transform_edt(body, (3 * self.spacing_mm[0], 3 * self.spacing_mm[1], 40))
        depth_mm = ndimage.gaussian_filter(depth_mm[1:-1, 1:-1], 1)
        wall_mm = float(np.percentile(depth_mm[labels == LIVER], 2))
        # The solid organs line the ribs, so the cavity reaches little beyond their outline from above.
        organs_mm = hull_distance_mm((labels > 0).any(axis=2), 3 * np.array(self.spacing_mm[:2]))
        self.cavity_mm = enlarge(np.minimum(depth_mm - wall_mm, organs_mm[..., None] + 6), self.shape, 3)
        middle_mm = self.points_mm(self.cavity_mm > 0).mean(axis=0)
        kidneys_mm = self.points_mm(np.isin(self.labels, KIDNEYS))
        back_mm = kidneys_mm[:, 1].mean() + 5 if len(kidneys_mm) else middle_mm[1] - 25
        self.spine_mm = (float(middle_mm[0]), float(back_mm))
        x_mm, y_mm, _ = self.axes_mm
        self.off_spine_mm = np.hypot(x_mm - self.spine_mm[0], np.maximum(y_mm - self.spine_mm[1], 0)) - 21
        # Organs can move, while the body wall and the spine stay where they are.
        self.mobility = ramp(self.cavity_mm, -12, 18) * ramp(self.off_spine_mm, -5, 22)

    def _measure_signal(self):
        image, labels = self.image[::3, ::3], self.labels[::3, ::3]
        core = self.liver_mm[::3, ::3] > 4
        sigma = [22 / (step * stride) for step, stride in zip(self.spacing_mm, (3, 3, 1), strict=True)]
        total = ndimage.gaussian_filter(core * np.clip(image / self.liver_level, 0.5, 1.5), sigma)
        weight = ndimage.gaussian_filter(core.astype(np.float32), sigma)
        self.shading = enlarge((total + 0.005) / (weight + 0.005), self.shape, 3)
        steps = np.diff(self.image, axis=0, append=0)[::3, ::3][core]
        self.noise_level = 1.15 * float(np.median(np.abs(steps)))
        self.unit = self.liver_level
        if self.is_opposed and (labels == SPLEEN).any():
            # A fatty liver is dark in opposed phase, so the spleen gives the scale of watery tissue.
            self.unit = max(self.unit, 1.15 * float(np.median(image[labels == SPLEEN])))
        around = (labels == 0) & (self.cavity_mm[::3, ::3] > 0)
        around &= self.axes_mm[2] <= np.median(self.liver_points_mm[:, 2])
        fat = float(np.percentile(image[around], 25 if self.is_t2 else 85)) / self.unit
        if not self.is_t2:
            # A thin patient has pure fat only under the skin.
            fat = max(fat, 0.9 * float(np.percentile(image[self.cavity_mm[::3, ::3] > -20], 96)) / self.unit)
        self.fat = (min(max(fat, 0.3), 0.6), min(max(fat, 1.3), 2.6))

    def points_mm(self, where):
        """The result lists the positions of a regular sample of the chosen voxels."""
        return np.argwhere(where[::3, ::3]) * np.multiply(self.spacing_mm, (3, 3, 1))

    def pick(self, where):
        """The result is a random chosen position, or a point of the liver if none is chosen."""
        points_mm = self.points_mm(where)
        return self.random.choice(points_mm if len(points_mm) else self.liver_points_mm)

    def pick_inside(self, depth_mm):
        """The result is a random position at least this deep in the liver, as far as the liver allows."""
        return self.pick(self.liver_mm > min(depth_mm, 0.75 * self.liver_mm.max()))

    def liver_quantile_mm(self, axis, share):
        """This share of the original liver lies below the returned position on the axis."""
        return float(np.quantile(self.liver_points_mm[:, axis], share))

    def offsets_mm(self, centre_mm):
        return [axis_mm - float(at_mm) for axis_mm, at_mm in zip(self.axes_mm, centre_mm, strict=True)]

    def distance_mm(self, centre_mm):
        return np.sqrt(sum(offset_mm**2 for offset_mm in self.offsets_mm(centre_mm)))

    def texture(self, grain_mm):
        """Each grain has one random field, which is made when it is first needed."""
        if grain_mm not in self.textures:
            self.textures[grain_mm] = random_field(self.shape, self.spacing_mm, grain_mm, self.random)
        return self.textures[grain_mm]

    def signal(self, tissue):
        """The result is the tissue's signal on this sequence, as a multiple of healthy liver."""
        return tissue[0 if self.is_t2 else 1]

    def mottle(self, strength, window=...):
        """The result is a factor near one that makes tissue uneven, more so on T2."""
        pattern = 0.75 * self.texture(11)[window] + 0.6 * self.texture(4)[window]
        return 1 + pattern * (strength if self.is_t2 else 0.55 * strength)

    def paint(self, cover, signal, window=..., fatty=False):
        """New tissue fills the given share of each voxel, with the scan's own shading and noise."""
        old = self.image[window]
        level = self.unit * self.shading[window]
        new = np.hypot(signal * level + self.noise_level * self.texture(1)[window], self.noise_level)
        if self.is_opposed:
            cover = ndimage.gaussian_filter(cover, (0.55, 0.55, 0), radius=1)
            # Fat and water cancel within a voxel, which draws the black line between them.
            was_fat = (old > level * (0.45 + 0.4 * self.fat[1])) & (self.liver_mm[window] < 0)
            edge = (cover > 0) & (cover < 0.999) & (was_fat != fatty)
            old = np.where(edge, -old, old)
        mixed = np.abs(old + cover * (new - old))
        if self.is_opposed:
            # A boundary that slants through a thick slice never cancels completely.
            mixed = np.where(edge, np.hypot(mixed, level * cover * (1 - cover) * 0.9), mixed)
        self.image[window] = mixed

    def scale_parenchyma(self, share, factor):
        """The parenchyma changes its signal by a factor, while its vessels and its noise remain."""
        level = self.liver_level * self.shading
        parenchyma = np.minimum(self.image, 1.12 * level)
        if self.is_t2:
            parenchyma *= 1 - 0.6 * ramp(self.image / level, 1.2, 2.4)
        kept = 1 + share * (factor - 1)
        noise = self.noise_level * np.sqrt(np.maximum(1 - kept * kept, 0)) * self.texture(1)
        self.image = np.abs(self.image + (kept - 1) * parenchyma + 0.8 * noise)

    def finish(self):
        """The result is the painted image and the true liver mask on the patient's grid."""
        image = np.array(self.background, np.float32)
        image[self.box] = self.image
        mask = np.zeros(image.shape, bool)
        mask[self.box] = self.liver_mm > 0
        return np.clip(image, 0, 31_999), mask
