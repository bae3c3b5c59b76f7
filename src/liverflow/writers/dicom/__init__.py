"""DICOM objects derived from a DICOM scan: segmentation, structure set and measurement report."""
