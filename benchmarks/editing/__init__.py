"""How well the editing tools mend a wrong mask."""
