"""Samples and loss for the model of segments."""

import numpy as np
import torch
from torch.nn import functional

from recipes.shapes.samples import Warp, size_and_centre

GRID = {"shape": (64, 48, 48), "spacing_mm": 4.5, "offset_mm": (-28, -5, -20), "volume_ml": 1500}
BATCH = 6
POINTS = 1500


def batch(livers, weights, random):
    """Occupancy, points inside each liver from -1 to 1, and their segments from 0."""
    shape, samples = GRID["shape"], []
    for index in random.choice(len(livers), BATCH, p=weights):
        occupancy = livers[index].any_copy(random)
        volume_ml, centre_mm = size_and_centre(occupancy)
        scale = (volume_ml / GRID["volume_ml"]) ** (1 / 3) * np.exp(random.normal(0, 0.03))
        middle_mm = centre_mm + scale * random.normal(GRID["offset_mm"], 3)
        warp = Warp(shape, GRID["spacing_mm"] * scale, middle_mm, random, bend_mm=5, tilt=0.03, stretch=0.07)
        warped = warp(occupancy)
        voxels = np.unravel_index(random.choice(np.flatnonzero(warped > 0.1), 2 * POINTS), shape)
        labels = warp.labels_at(livers[index].labels, *voxels).astype(int)
        chosen = np.resize(np.flatnonzero(labels), POINTS)
        points = (np.transpose(voxels)[chosen] + 0.5) / shape * 2 - 1
        samples.append((warped, points[:, ::-1].astype(np.float32), labels[chosen] - 1))
    return [np.stack(part) for part in zip(*samples, strict=True)]


def loss(fields, points, labels):
    logits = functional.grid_sample(fields, points[:, None, None], "bilinear", "border", False)[:, :, 0, 0]
    found, true = logits.softmax(1), functional.one_hot(labels, 8).transpose(1, 2)
    dice = (2 * (found * true).sum(2) + 5) / ((found + true).sum(2) + 5)
    return functional.cross_entropy(logits, labels) + 1 - torch.mean(dice)
