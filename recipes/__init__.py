"""How the shipped models are made from public data."""
