"""A lump is the rounded shape from which lesions, collections and loops of bowel are built."""

import numpy as np

from .fields import coverage, rounded_min


class Lump:
    """A lump is an uneven ellipsoid, held in a small window of the canvas."""

    def __init__(self, canvas, centre_mm, radius_mm, lobulation=0.07, stretch=0.13):
        random = canvas.random
        self.canvas, self.radius_mm = canvas, float(radius_mm)
        radii_mm = (radius_mm * np.exp(random.uniform(-stretch, stretch, 3))).tolist()
        reach_mm = max(radii_mm) * (1 + 3 * lobulation) + 14
        self.window = tuple(
            slice(max(int((at_mm - reach_mm) / step_mm), 0), int((at_mm + reach_mm) / step_mm) + 2)
            for at_mm, step_mm in zip(centre_mm, canvas.spacing_mm, strict=True)
        )
        x_mm, y_mm, z_mm = canvas.offsets_mm(centre_mm)
        x_mm, y_mm, z_mm = x_mm[self.window[0]], y_mm[:, self.window[1]], z_mm[..., self.window[2]]
        in_plane = ((x_mm + random.uniform(-stretch, stretch) * y_mm) / radii_mm[0]) ** 2
        in_plane = in_plane + (y_mm / radii_mm[1]) ** 2
        outline = 1 + lobulation * canvas.texture(11 if radius_mm < 16 else 24)[self.window]
        # Several depths within each slice give the partial volume of small and of grazed lesions.
        heights_mm = [z_mm + part * canvas.spacing_mm[2] for part in (-0.4, -0.2, 0, 0.2, 0.4)]
        reach = np.stack([np.sqrt(in_plane + (height_mm / radii_mm[2]) ** 2) for height_mm in heights_mm])
        self.layers_mm = self.radius_mm * (outline - reach)

    def confine(self, room_mm):
        """The lump flattens where it would leave the region in which the room is positive."""
        self.layers_mm = rounded_min(self.layers_mm, room_mm[self.window], 5)
        return self

    def cover(self, inset_mm=0, edge_mm=2.4):
        """The result is the share of each voxel that lies at least the inset within the lump."""
        return np.clip(0.5 + (self.layers_mm - inset_mm) / edge_mm, 0, 1).mean(axis=0)

    def paint(self, tissue, mottle=0.03, inset_mm=0, edge_mm=2.4, opacity=1):
        """The lump, or the part of it within the inset, is filled with a tissue."""
        signal = self.canvas.signal(tissue) * self.canvas.mottle(mottle, self.window)
        self.canvas.paint(self.cover(inset_mm, edge_mm) * opacity, signal, self.window)

    def paint_core(self, tissue, share, mottle=0.1):
        """A ragged centre, of about this share of the radius, is filled with a tissue."""
        ragged = (1 - share) + 0.11 * self.canvas.texture(11)[self.window]
        self.paint(tissue, mottle, np.maximum(self.radius_mm * ragged, 3), 4)

    def paint_halo(self, tissue, width_mm):
        """The liver around the lump fades into a tissue."""
        in_liver = coverage(self.canvas.liver_mm[self.window])
        self.paint(tissue, 0.06, -width_mm / 2, width_mm + 1, 0.8 * in_liver)

    def join_liver(self):
        """The lump becomes part of the true liver."""
        liver_mm = self.canvas.liver_mm[self.window]
        np.maximum(liver_mm, np.median(self.layers_mm, axis=0), out=liver_mm)
