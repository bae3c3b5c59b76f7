"""Small livers with balls for lesions."""

from unittest.mock import patch

import numpy as np

from liverflow.imaging.volume import Volume
from liverflow.pipeline import Options
from liverflow.pipeline.completion import complete
from liverflow.segmentation.lesions import new_lesion
from liverflow.segmentation.regions import LabelMap, Origin
from tests.results import MODEL, result_of

SCAN = Volume(np.zeros((60, 50, 40), np.int16), np.diag([2.0, 2.0, 2.0, 1.0]))
DRAWN, FOUND = Origin("edited"), Origin("model", MODEL)


def ball(centre, radius, shape=SCAN.shape):
    """In voxels."""
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, 3) - centre, axis=3) <= radius


LIVER = np.pad(np.ones((54, 44, 34), bool), 3)


def voxels(mask, scan=SCAN):
    return LabelMap(mask, scan.affine)


def lesion(number, mask, standing="confirmed", scan=SCAN):
    return new_lesion(voxels(mask, scan), number, FOUND if standing == "candidate" else DRAWN, standing)


def completed(*regions, scan=SCAN, liver=LIVER, status="ok", **options):
    with patch("liverflow.pipeline.completion.scale_doubt", return_value=None):  # the size is no body's
        return complete(result_of(scan, liver, status).with_regions(*regions), Options(**options))
