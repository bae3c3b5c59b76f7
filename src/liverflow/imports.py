"""Importing two libraries that reach for modules which they should leave alone."""

import sys
from contextlib import suppress
from importlib import import_module

_is_command = False


def run_as_command() -> None:
    """Say that no user's program shares this process, so that it may do without what liverflow never uses."""
    global _is_command
    _is_command = True


def load_gdcm() -> None:
    """Call before importing pydicom, which imports gdcm.

    gdcm tries Python 2's `dl` and `DLFCN`, and fails on any folder of either name on the module path.
    """
    with suppress(ImportError):
        _import_without("gdcm", "dl", "DLFCN")


def load_nibabel() -> None:
    """Call before importing nibabel. It imports pydicom for header extensions, which doubles its cost."""
    if _is_command and "pydicom" not in sys.modules:
        _import_without("nibabel", "pydicom")
    else:
        load_gdcm()


def _import_without(module: str, *absent: str) -> None:
    present = {name: sys.modules[name] for name in absent if name in sys.modules}
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import_module(module)
    finally:
        for name in absent:
            del sys.modules[name]
        sys.modules.update(present)
