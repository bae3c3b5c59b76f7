"""`listen`: a DICOM node."""
