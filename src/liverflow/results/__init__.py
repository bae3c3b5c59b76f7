"""A scan's result, as a value. Nothing here knows of files."""
