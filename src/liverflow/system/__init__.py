"""What the program needs of the computer: files, folders, cores, threads and imports."""
