"""Importing libraries that reach for modules which they should leave alone."""

import atexit
import gc
import sys
from contextlib import suppress
from importlib import import_module, util

_is_command = False


def run_as_command() -> None:
    """Say that no user's program shares this process, so that it may do without what liverflow never uses."""
    global _is_command
    _is_command = True
    gc.set_threshold(50_000)  # imports make objects by the hundred thousand, and no garbage
    atexit.register(gc.freeze)  # nor need the exit look for any


def defer_unused() -> None:
    """In a command, these load on first use: scipy and nibabel import them, and we never call on them."""
    for name in ("numpy.f2py", "numpy.testing", "urllib.request") if _is_command else ():
        if name not in sys.modules and (spec := util.find_spec(name)) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            sys.modules[name] = module = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            package, _, attribute = name.partition(".")
            setattr(sys.modules[package], attribute, module)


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
