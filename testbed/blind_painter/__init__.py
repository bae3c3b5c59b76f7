"""This package paints disease, treatment and artefacts into abdominal MRI and gives the true liver mask.

The liver holds its tumours, cysts, vessels and ducts, and masses that bulge out of it. It leaves out the
gallbladder, resection cavities, collections outside the parenchyma, and whatever only presses on it.
"""

from functools import partial

from . import artefacts, diffuse, focal, neighbours, resections, treatments
from .canvas import Canvas
from .patient import Patient

__all__ = ["KINDS", "RESECTIONS", "Patient"]


def _paint(painter, patient, random):
    canvas = Canvas(patient, random)
    painter(canvas)
    return canvas.finish()


def _kinds_in(*modules):
    """Every public function that one of these modules defines is a kind."""
    return {
        name: partial(_paint, value)
        for module in modules
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }


KINDS = _kinds_in(focal, diffuse, treatments, neighbours, artefacts, resections)
RESECTIONS = set(_kinds_in(resections))
