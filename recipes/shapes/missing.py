"""Samples and loss for the model of missing parts: whole livers, and livers with a part taken away."""

import numpy as np
import torch
from torch.nn import functional

from liverflow.methods.shapes.missing import LOGIT_OFFSET
from liverflow.methods.shapes.sampling import along_axes, centre_mm
from recipes.shapes.network import doubled
from recipes.shapes.samples import Warp

GRID = {"shape": (48, 32, 32), "spacing_mm": 8.0, "offset_mm": (-5, -5, -15)}
BATCH = 8
WHOLE = 0.3  # the part of the samples that lack nothing
CUTS = (
    *[(5, 6, 7, 8), (2, 3), (2, 3, 4), (6, 7)] * 3,
    *[(4, 5, 6, 7, 8), (2, 3, 4, 5, 8), (1, 2, 3, 4), (5, 8), (4, 5, 8), (5, 6), (7, 8)],
    *[(2,), (3,), (4,), (5,), (6,), (7,), (8,)],
)


def taken_away(occupancy, segments, random):
    """How much of each voxel goes: segments, a ball at the surface, or all beyond a plane."""
    spacing_mm = occupancy.spacing_mm[0]
    kind = random.random()
    if kind < 0.4:
        gone = np.isin(segments, CUTS[random.integers(len(CUTS))]).astype(np.float32)
        # No surgeon follows the published planes: blur them, and move them at random.
        blurs = []
        for size in gone.shape:
            weights = np.exp(
                -0.5 * ((np.arange(size)[:, None] - np.arange(size)) / random.uniform(1, 3)) ** 2
            )
            blurs.append((weights / weights.sum(1, keepdims=True)).astype(np.float32))
        depth_mm = (along_axes(gone, blurs) - random.uniform(0.35, 0.65)) * 5 * spacing_mm
        roughness_mm = 3
    else:
        axes = np.ix_(
            *(np.arange(size, dtype=np.float32) * np.float32(spacing_mm) for size in segments.shape)
        )
        if kind < 0.78:
            surface = np.flatnonzero(np.abs(occupancy.array - 0.55) < 0.4)
            middle = np.unravel_index(random.choice(surface), segments.shape)
            middle_mm = np.multiply(middle, spacing_mm) + random.normal(0, 8, 3)
            radius_mm = random.uniform(22, 70)
            scaled = zip(axes, middle_mm.tolist(), np.exp(random.normal(0, 0.13, 3)).tolist(), strict=True)
            depth_mm = radius_mm - np.sqrt(sum(((axis - at) * by) ** 2 for axis, at, by in scaled))
        else:
            normal = random.normal(size=3) * [1.5, 1, 1]
            if random.random() < 0.4:
                normal = np.eye(3)[random.integers(3)] * random.choice([-1, 1])
            height_mm = sum(
                a * n for a, n in zip(axes, (normal / np.linalg.norm(normal)).tolist(), strict=True)
            )
            depth_mm = height_mm - np.quantile(
                height_mm[occupancy.array > 0.5], 1 - 0.04 * 11 ** random.random()
            )
        roughness_mm = 2
    ripples = [np.sin(np.arange(n) * random.uniform(0.1, 0.6) + random.uniform(0, 7)) for n in segments.shape]
    depth_mm = depth_mm + sum(np.ix_(*(np.float32(r * random.uniform(0, roughness_mm)) for r in ripples)))
    return np.clip(depth_mm / (1.2 * spacing_mm) + 0.5, 0, 1).astype(np.float32)


def batch(livers, weights, random):
    """The occupancy of what is left, and of what is missing."""
    samples = []
    for index in random.choice(len(livers), BATCH, p=weights):
        liver = livers[index]
        whole = liver.any_copy(random)
        gone = 0.0 if random.random() < WHOLE else taken_away(whole, liver.nearest_segments, random)
        left = whole.array * (1 - gone)
        # A remnant grows back, with round edges.
        lost = 1 - left.sum() / whole.array.sum()
        growth = (1 - lost) ** (-random.uniform(0, 1 / 3) * (random.random() < 0.4))
        if growth > 1.03:
            blurs = [np.float32((np.eye(n) + np.eye(n, k=1) + np.eye(n, k=-1)) / 3) for n in left.shape]
            left = np.clip((along_axes(left, blurs) - 0.42) * 2.5 + 0.5, 0, 1)
        scale = np.exp(random.normal(0.03, 0.09)) / growth
        middle_mm = centre_mm(whole.with_array(left)) + scale * random.normal(GRID["offset_mm"], 3)
        warp = Warp(
            GRID["shape"], GRID["spacing_mm"] * scale, middle_mm, random, bend_mm=4, tilt=0.08, stretch=0.1
        )
        samples.append([warp(whole.with_array(part)) for part in (left, whole.array * gone)])
    return [np.stack(part) for part in zip(*samples, strict=True)]


def loss(fields, missing):
    logits, axes = doubled(fields)[:, 0] + LOGIT_OFFSET, (1, 2, 3)
    found = logits.sigmoid()
    dice = (2 * (found * missing).sum(axes) + 60) / ((found + missing).sum(axes) + 60)
    return 20 * functional.binary_cross_entropy_with_logits(logits, missing) + 1 - torch.mean(dice)
