"""What Windows allows of a path: its length, and the names in it."""

import ntpath
import os
import re
import sys
from pathlib import Path

_EXTENDED, _EXTENDED_SHARE, _SHARE, _DEVICE = "\\\\?\\", "\\\\?\\UNC\\", "\\\\", "\\\\.\\"
_DEVICE_NAME = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_FORBIDDEN_LETTER = re.compile(r'[\x00-\x1f<>:"/\\|?*]')


def long_path(path: str | Path) -> Path:
    """The same path, spelled so that what lies below it may have any length.

    Unless an administrator has lifted the limit, Windows takes 259 characters, which a DICOM export
    often passes. Paths that are to be compared must all be spelled this way. `plain` undoes it.
    """
    return Path(extended(path) if sys.platform == "win32" else path)


def extended(path: str | Path) -> str:
    """Windows takes this form literally, so `..` is resolved first; and its shells leave `~` to us."""
    absolute = ntpath.abspath(ntpath.expanduser(plain(os.fspath(path))))
    if absolute.startswith(_DEVICE):
        return absolute
    if absolute.startswith(_SHARE):
        return _EXTENDED_SHARE + absolute.removeprefix(_SHARE)
    return _EXTENDED + absolute


def plain(text: object) -> str:
    """A path, or a message that names some, as people write them."""
    return str(text).replace(_EXTENDED_SHARE, _SHARE).replace(_EXTENDED, "")


def is_windows_name(name: str) -> bool:
    """Whether Explorer and other programs could open and delete a file or folder of this name."""
    return not (name.endswith((".", " ")) or _DEVICE_NAME.fullmatch(name) or _FORBIDDEN_LETTER.search(name))
