"""Seeded ways to alter a labelled scan: disease, surgery, cuts and poor image quality."""
