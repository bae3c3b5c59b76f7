"""DICOM: files -> headers -> frames -> stacks -> voxels. Import this package before pydicom."""

from liverflow.imports import load_pydicom

load_pydicom()
