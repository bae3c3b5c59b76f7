"""From a result to the bytes of each output. `formats.py` lists them."""

from os import PathLike
from typing import Any

__all__ = ["load_result"]


def load_result(directory: str | PathLike[str]) -> dict[str, Any]:
    """Read the `result.json` of a result folder, written by this release or an earlier one."""
    from liverflow.writers.record import read_result  # late, so that `--help` does not wait for numpy

    return read_result(directory)
