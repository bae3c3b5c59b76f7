"""Connected components in numpy, as importing scipy for them would take longer than the network."""

import numpy as np

from liverflow.volume import Array, Mask


def heaviest_component(mask: Mask, weight: Array | None = None) -> Mask:
    """The face-connected component with the greatest sum of `weight`, by default the largest."""
    if not mask.any():
        return mask
    starts = mask.copy()
    starts[..., 1:] &= ~mask[..., :-1]
    run = np.cumsum(starts, dtype=np.int32).reshape(mask.shape)  # runs along the last axis, from 1

    ends = []
    for axis in range(mask.ndim - 1):
        before = (slice(None),) * axis + (slice(None, -1),)
        after = (slice(None),) * axis + (slice(1, None),)
        touching = mask[before] & mask[after] & (starts[before] | starts[after])
        ends.append(np.stack([run[before][touching], run[after][touching]]))
    links = np.concatenate(ends, axis=1)

    root = np.arange(run.flat[-1] + 1)
    while (apart := root[links[0]] != root[links[1]]).any():
        roots = root[links[:, apart]]
        np.minimum.at(root, roots.max(axis=0), roots.min(axis=0))
        while (root != root[root]).any():
            root = root[root]

    members = root[run[mask]]
    heaviest = np.bincount(members, None if weight is None else weight[mask]).argmax()
    component = np.zeros_like(mask)
    component[mask] = members == heaviest
    return component


def fill_cavities(mask: Mask) -> Mask:
    """The mask with all that it encloses."""
    background = np.pad(~mask, 1, constant_values=True)
    corner = np.zeros(background.shape, bool)
    corner.flat[0] = True
    return ~heaviest_component(background, corner)[(slice(1, -1),) * mask.ndim]
