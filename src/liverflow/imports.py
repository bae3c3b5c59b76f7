"""Importing libraries that reach for modules which they should leave alone."""

import atexit
import gc
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType

# scipy, nibabel and pydicom import these for functions that we seldom or never call.
_SELDOM_USED = (
    "numpy.f2py",
    "numpy.ma",
    "numpy.polynomial",
    "numpy.random",
    "numpy.testing",
    "scipy.special",
    "urllib.request",
)
_is_command = False


def run_as_command(*, brief: bool) -> None:
    """Say that no user's program shares this process, so that it may do without what liverflow never uses.

    A `brief` one ends before its garbage matters.
    """
    global _is_command
    _is_command = True
    gc.set_threshold(1_000_000 if brief else 50_000)  # imports make that many objects, and no garbage
    atexit.register(gc.freeze)  # nor need the exit look for any
    sys.setswitchinterval(0.0002)  # a thread that is back from numpy need not wait long for one that imports
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # its idle threads would spin on a core for 0.1 s


def is_command() -> bool:
    return _is_command


def defer_unused() -> None:
    """In a command, what is seldom used loads on first use."""
    for name in _SELDOM_USED if _is_command else ():
        package, _, attribute = name.partition(".")
        vars(import_module(package)).setdefault(attribute, _stand_in(name))


def _stand_in(name: str) -> ModuleType:
    """Unlike the standard library's LazyLoader, this is safe between threads."""
    module = ModuleType(name)
    vars(module)["__getattr__"] = lambda attribute: getattr(import_module(name), attribute)
    return module


@cache
def load_pydicom() -> None:
    """Call before importing pydicom.

    It imports gdcm, which tries Python 2's `dl` and `DLFCN`, and fails on any folder of either name on the
    module path. And it prepares to download and read its sample files, which doubles its cost.
    """
    with suppress(ImportError):
        _import_with("gdcm", dict.fromkeys(("dl", "DLFCN")))
    if _is_command:
        unused = {
            name: ModuleType(name)
            for name in ("urllib.request", "pydicom.examples")
            if name not in sys.modules
        }
        _import_with("pydicom", dict.fromkeys(("requests", "tqdm")) | unused)


@cache
def load_nibabel() -> None:
    """Call before importing nibabel. It imports pydicom for header extensions, which doubles its cost."""
    if _is_command and "pydicom" not in sys.modules:
        _import_with("nibabel", {"pydicom": None})
    else:
        load_pydicom()


def _import_with(module: str, substitutes: Mapping[str, ModuleType | None]) -> None:
    """A substitute of None makes that import fail."""
    present = {name: sys.modules[name] for name in substitutes if name in sys.modules}
    sys.modules.update(substitutes)  # type: ignore[arg-type]
    try:
        import_module(module)
    finally:
        for name in substitutes:
            del sys.modules[name]
        sys.modules.update(present)
