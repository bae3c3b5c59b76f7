"""The water flow method, beside its rivals and its paper."""
