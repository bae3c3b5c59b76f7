"""From a result to the bytes of each output. `formats.py` lists them."""

from liverflow.writers.record import load_result

__all__ = ["load_result"]
