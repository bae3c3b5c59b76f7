"""DICOM: files -> headers -> frames -> stacks -> voxels."""
