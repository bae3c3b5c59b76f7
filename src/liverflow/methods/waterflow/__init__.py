"""The adaptive water flow method. `summary.trace_liver` is all of it; each stage has a module."""

from liverflow.methods.waterflow.method import WaterFlow

__all__ = ["WaterFlow"]
