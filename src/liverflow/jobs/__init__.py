"""What the batch runner and the DICOM node share: a job, a process to run it in, and a folder to own."""
