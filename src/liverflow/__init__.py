"""Automatic liver segmentation and volumetry for MRI and CT. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from liverflow.errors import InputError, LiverflowError, OutputError
from liverflow.system.gdcm_import import guard_gdcm_import
from liverflow.version import __version__

if TYPE_CHECKING:
    from liverflow.imaging.volume import Volume
    from liverflow.pipeline import (
        Result,
        Segmenter,
        accept,
        decide_lesions,
        history,
        load,
        measure,
        reject,
        segment,
    )
    from liverflow.readers import read

__all__ = [
    "InputError",
    "LiverflowError",
    "OutputError",
    "Result",
    "Segmenter",
    "Volume",
    "__version__",
    "accept",
    "decide_lesions",
    "history",
    "load",
    "measure",
    "read",
    "reject",
    "segment",
]

# Imported on first use, so that `liverflow --help` does not wait for numpy.
_MODULE_OF = {
    "Result": "pipeline",
    "Segmenter": "pipeline",
    "accept": "pipeline",
    "decide_lesions": "pipeline",
    "history": "pipeline",
    "load": "pipeline",
    "measure": "pipeline",
    "reject": "pipeline",
    "segment": "pipeline",
    "read": "readers",
    "Volume": "imaging.volume",
}

guard_gdcm_import()


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'liverflow' has no attribute {name!r}")
    return getattr(import_module(f"liverflow.{_MODULE_OF[name]}"), name)
