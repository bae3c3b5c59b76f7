"""Other sources of candidates for the water flow's classifier.

Each takes a trace and returns (segments numbered from 1, a row of eight features for each). The rivals get
the same corrected grey levels and aligned liver map as the water flow. They have no water, so the liver map
stands in for it among the features.
"""

from itertools import product

import numpy as np
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import watershed

from liverflow.methods.waterflow.atlas import WHITE
from liverflow.methods.waterflow.candidates import candidate_segments, disk, number_regions
from liverflow.methods.waterflow.features import FEATURES, segment_features
from liverflow.methods.waterflow.rainfall import REACH
from liverflow.methods.waterflow.settings import SHIPPED

MAP_THRESHOLD = 0.1
WINDOW = 3


def lakes(trace):
    return trace.segments, trace.features


def low_ground(trace):
    """The terrain's valleys, opened as the lakes are. It shows what the water adds to them."""
    return _described(candidate_segments(trace.terrain < WHITE / 2, SHIPPED), trace, trace.liver_map)


def pixels(trace):
    """Each pixel within the map's reach on its own: its grey level and water, and its window's texture."""
    inside = trace.liver_map > REACH
    x, y, z = np.nonzero(inside)
    features = np.zeros((len(x), len(FEATURES)))
    i, j, k = np.indices(inside.shape, sparse=True)
    for dx, dy in product(range(WINDOW), repeat=2):
        tiles = (((i + dx) // WINDOW * inside.shape[1]) + (j + dy) // WINDOW) * inside.shape[2] + k
        centred = ((x + dx) % WINDOW == WINDOW // 2) & ((y + dy) % WINDOW == WINDOW // 2)
        numbers = np.zeros(tiles.max() + 1, np.int32)
        numbers[tiles[x[centred], y[centred], z[centred]]] = np.arange(centred.sum()) + 1
        features[centred] = _described(numbers[tiles], trace, trace.water)[1]
    features[:, FEATURES.index("mean_grey")] = trace.original.array[inside]
    features[:, FEATURES.index("mean_water")] = trace.water[inside]
    return np.cumsum(inside).reshape(inside.shape) * inside, features


def watershed_basins(trace, flat_gradient=2.0):
    """The basins of each slice's gradient. Ground flatter than `flat_gradient` greys a pixel is one basin."""
    gradient = ndimage.gaussian_gradient_magnitude(trace.without_vessels, 1.0, axes=(0, 1))
    basins = np.zeros(gradient.shape, np.int32)
    inside = trace.liver_map > REACH
    for k in np.flatnonzero(inside.any(axis=(0, 1))):
        found = watershed(np.maximum(gradient[..., k], flat_gradient), mask=inside[..., k])
        basins[..., k] = np.where(found, found + basins.max(), 0)
    return _described(label(basins), trace, trace.liver_map)


def whale_clusters(trace, count=3):
    """Regions of one grey-level cluster inside the binarised liver map, opened as the lakes are."""
    grey = ndimage.gaussian_filter(trace.without_vessels, 0.5, axes=(0, 1))
    inside = trace.liver_map > MAP_THRESHOLD
    centres = np.sort(whale_centres(np.bincount(grey[inside].astype(int), minlength=256), count))
    clusters = np.digitize(grey, (centres[1:] + centres[:-1]) / 2)
    segments = np.zeros(grey.shape, np.int32)
    for cluster in range(count):
        found = number_regions(ndimage.binary_opening(inside & (clusters == cluster), disk(1.5)))
        segments = np.where(found, found + segments.max(), segments)
    return _described(segments, trace, trace.liver_map)


def whale_centres(histogram, count, whales=30, rounds=100):
    """Cluster centres that minimise the distance to each grey level's nearest, by whale optimisation."""
    random, greys = np.random.default_rng(0), np.arange(len(histogram))
    pod = random.uniform(0, greys[-1], (whales, count))
    best, least = None, np.inf
    for reach in np.linspace(2, 0, rounds):
        pod = np.sort(np.clip(pod, 0, greys[-1]), axis=1)
        costs = np.abs(pod[..., None] - greys).min(axis=1) @ histogram
        if costs.min() < least:
            best, least = pod[costs.argmin()], costs.min()
        step, pull = random.uniform(-reach, reach, pod.shape), random.uniform(0, 2, pod.shape)
        prey = np.where(np.abs(step) < 1, best, random.permutation(pod))
        turn = random.uniform(-1, 1, (whales, 1))
        spiral = best + np.abs(best - pod) * np.exp(turn) * np.cos(2 * np.pi * turn)
        pod = np.where(random.random((whales, 1)) < 0.5, prey - step * np.abs(pull * prey - pod), spiral)
    return best


def _described(segments, trace, water):
    return segments, segment_features(segments, trace.original.array, water, trace.original.spacing_mm[0])
