"""A scan in memory, and its geometry."""
