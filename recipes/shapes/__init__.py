"""Training the two models of liver shapes. `python -m recipes.shapes` runs it."""
