"""DICOM: files -> headers -> frames -> stacks -> voxels. Import this package before pydicom."""

from liverflow.system.imports import load_pydicom

load_pydicom()
