"""Importing libraries that reach for modules which they should leave alone."""

import atexit
import gc
import os
import sys
from collections.abc import Iterable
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
NEEDED_LATER = "scipy.ndimage"  # than the network's first pass, during which a brief command imports it
_command: str | None = None


def run_as_command(name: str) -> None:
    """Say that no user's program shares this process, so that it may do without what liverflow never uses."""
    global _command
    _command = name
    gc.set_threshold(1_000_000 if is_brief() else 50_000)  # imports make that many objects, and no garbage
    atexit.register(gc.freeze)  # nor need the exit look for any
    if is_brief():
        sys.setswitchinterval(0.0002)  # a thread that is back from numpy need not wait for one that imports
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and ours need the cores


def is_own_process() -> bool:
    """Whether this is a command or one of its workers, and no program of a user's."""
    return _command is not None


def is_brief() -> bool:
    """Whether this process is a command that ends after one scan."""
    return _command in ("segment", "measure", "demo")


def defer_unused() -> None:
    """In a command, what is seldom used loads on first use."""
    for name in (*_SELDOM_USED, *[NEEDED_LATER] * is_brief()) if is_own_process() else ():
        package, _, attribute = name.partition(".")
        vars(import_module(package)).setdefault(attribute, _StandIn(name))


@cache
def load_pydicom() -> None:
    """Call before importing pydicom. Its decoders and its sample files would treble its cost.

    It imports gdcm, which tries Python 2's `dl` and `DLFCN`, and fails on any folder of either name on the
    module path.
    """
    # Scans are decoded in other processes, and only a mask in this one.
    decoders = ("gdcm", "jpeg_ls") if _command in ("segment", "inspect") else ()
    if not decoders:
        with suppress(ImportError):
            _import_without("gdcm", ("dl", "DLFCN"))
    if is_own_process():
        _import_without("pydicom", ("requests", "tqdm", *decoders), ("urllib.request", "pydicom.examples"))


@cache
def load_nibabel() -> None:
    """Call before importing nibabel. It imports pydicom for header extensions, which doubles its cost."""
    if is_own_process() and "pydicom" not in sys.modules:
        _import_without("nibabel", ("pydicom",))
    else:
        load_pydicom()


class _StandIn(ModuleType):
    """Imports its module on first use. Unlike importlib's LazyLoader, it is safe between threads."""

    def __getattr__(self, attribute: str) -> object:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), attribute)


def _import_without(module: str, absent: Iterable[str], deferred: Iterable[str] = ()) -> None:
    substitutes: dict[str, ModuleType | None] = dict.fromkeys(absent)  # None makes an import fail
    present = {name: sys.modules[name] for name in substitutes if name in sys.modules}
    substitutes |= {name: _StandIn(name) for name in deferred if name not in sys.modules}
    sys.modules.update(substitutes)  # type: ignore[arg-type]
    try:
        import_module(module)
    finally:
        for name, substitute in substitutes.items():
            if sys.modules[name] is substitute:
                del sys.modules[name]
        sys.modules.update(present)
