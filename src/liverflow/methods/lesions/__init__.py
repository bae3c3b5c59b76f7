"""Proposing lesions inside a liver, and outlining one from a click."""
