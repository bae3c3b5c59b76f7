"""A file on the desktop that starts the app."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_desktop_path

from liverflow.errors import LiverflowError, OutputError
from liverflow.system.files import write_atomically, writing

_MARK = "# Made by liverflow app --shortcut"


def make_shortcut(words: Sequence[str]) -> Path:
    """`words` follow `liverflow`. Only an earlier shortcut of ours is replaced."""
    command = [sys.executable, "-P", "-m", "liverflow", *words]
    if sys.platform == "linux":
        name, text = "liverflow.desktop", _desktop_entry(command)
    elif sys.platform == "darwin":
        name, text = "liverflow.command", f"#!/bin/sh\n{_MARK}\nexec {shlex.join(command)}\n"
    else:
        raise LiverflowError("--shortcut is for Linux and macOS; here, start it with: liverflow app")
    path = user_desktop_path() / name
    with writing(path):
        if path.exists() and _MARK.encode() not in path.read_bytes():
            raise OutputError(f"{path}: a file of your own; move it away first")
        write_atomically(path, text.encode(errors="surrogateescape"))
        path.chmod(0o755)
    return path


def _desktop_entry(command: Sequence[str]) -> str:
    lines = (
        _MARK,
        "[Desktop Entry]",
        "Type=Application",
        "Name=liverflow",
        "Comment=Liver segmentation and volumetry",
        "Icon=applications-science",
        f"Exec={' '.join(map(_quoted, command))}",
        "Terminal=false",
    )
    return "\n".join(lines) + "\n"


def _quoted(word: str) -> str:
    """The Desktop Entry Specification escapes an argument, and then the whole line as a string."""
    argument = "".join(f"\\{letter}" if letter in '"`$\\' else letter for letter in word)
    return '"' + argument.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%") + '"'
