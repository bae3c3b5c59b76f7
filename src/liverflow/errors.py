"""The errors that liverflow raises on purpose. Each message is one line that names the cause."""

from importlib.util import find_spec


class LiverflowError(Exception):
    """The root of all refusals; the command line prints it and exits with 2."""


class InputError(LiverflowError):
    """A scan, mask, model or option that cannot be used."""


class OutputError(LiverflowError):
    """An output that cannot be written without loss."""


class ScanMovedError(InputError):
    """A result's scan is not where it was."""


class ChangedError(OutputError):
    """A result is no longer the one from which an edit began."""


def require_extra(extra: str, *modules: str) -> None:
    """Refuse, naming the install command, unless every module of an optional extra is present."""
    for module in modules:
        if find_spec(module) is None:
            raise LiverflowError(
                f'{module} is not installed: run  pip install ".[{extra}]"  in the liverflow checkout'
            )
