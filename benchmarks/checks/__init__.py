"""Whether the checks doubt wrong masks, and only those."""
