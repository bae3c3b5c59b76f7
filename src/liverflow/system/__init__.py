"""What the program needs of the computer: files, folders, cores and threads."""
