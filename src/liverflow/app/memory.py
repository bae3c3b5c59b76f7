"""The server runs for days beside a worker, and should hold no more memory than it uses."""

import ctypes
import platform
import sys

_M_MMAP_THRESHOLD = -3  # as `man mallopt` names it
_LARGE_BYTES = 8 * 2**20


def return_large_blocks() -> None:
    """Linux's C library otherwise keeps the room of freed scans, once for each thread: about 130 MB."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
