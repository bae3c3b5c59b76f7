"""The default method: a compact network that takes any sequence."""
