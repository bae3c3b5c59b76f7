"""The errors that liverflow raises on purpose. Each message is one line that names the cause."""

import sys
from importlib.util import find_spec
from pathlib import Path


class LiverflowError(Exception):
    """The root of all refusals; the command line prints it and exits with 2."""


class InputError(LiverflowError):
    """A scan, mask, model or option that cannot be used."""


class OutputError(LiverflowError):
    """An output that cannot be written without loss."""


class InUseError(OutputError):
    """A file that another program holds open, so that Windows lets nobody replace it."""


class OutdatedTableError(OutputError):
    """The results are saved, but a table that another program holds open does not show them yet."""


class ScanMovedError(InputError):
    """A result's scan is not where it was."""


class DamagedError(InputError):
    """A stored result that cannot be trusted, and must not be replaced: it may hold a person's work."""


class ChangedError(OutputError):
    """A result is no longer the one from which an edit began."""


def require_extra(extra: str, *modules: str) -> None:
    """Refuse, naming the install command, unless every module of an optional extra is present."""
    for module in modules:
        if find_spec(module) is None:
            raise LiverflowError(f"{module} is not installed: {_how_to_install(extra)}")


def _how_to_install(extra: str) -> str:
    if Path(sys.prefix, "uv-receipt.toml").exists():  # `uv tool install` made it, and pip cannot reach it
        return f'run  uv tool install --python 3.12 ".[{extra}]"  in the folder that you installed from'
    advice = f'run  pip install ".[{extra}]"  in the liverflow checkout'
    if packages := _packages_of(extra):  # an install from a wheel or an address has no checkout
        advice += ", or anywhere  pip install " + " ".join(f'"{package}"' for package in packages)
    return advice


def _packages_of(extra: str) -> list[str]:
    """With their bounds. liverflow is on no index, where its name could fetch a stranger's package."""
    from importlib.metadata import distributions

    lines = next((found.requires for found in distributions(name="liverflow")), None) or []
    return [line.partition(";")[0] for line in lines if line.rstrip("'\"").endswith(extra)]
