"""A way round a fault in python-gdcm, which pydicom and nibabel import.

gdcm tries Python 2's modules `dl` and `DLFCN`, and fails on any folder of either name on the module path.
"""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec


def guard_gdcm_import() -> None:
    """Where such a folder exists, import gdcm now, while it is hidden. Anywhere else, do nothing."""
    in_the_way = [name for name in ("dl", "DLFCN") if name not in sys.modules and find_spec(name)]
    if not in_the_way:
        return
    for name in in_the_way:
        sys.modules[name] = None  # type: ignore[assignment]  # Python's way to make an import fail
    try:
        with suppress(ImportError):
            import_module("gdcm")
    finally:
        for name in in_the_way:
            del sys.modules[name]
