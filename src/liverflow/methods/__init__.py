"""The ways to find a structure. A method knows nothing of files."""
