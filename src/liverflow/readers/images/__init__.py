"""Formats that keep a whole image in one file: NIfTI, NRRD and MetaImage."""
