"""A file on the desktop that starts the app, and a way to be heard when it was started from there."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_data_path, user_desktop_path

from liverflow.errors import OutputError
from liverflow.system.files import write_atomically, writing
from liverflow.system.paths import plain

_MARK = "Made by liverflow app --shortcut"
_LONGEST_WAIT_S = 10  # for the desktop's own programs


def make_shortcut(words: Sequence[str]) -> Path:
    """`words` follow `liverflow`. Only an earlier shortcut of ours is replaced."""
    arguments = ["-P", "-m", "liverflow", *words]
    desktop = user_desktop_path()
    if sys.platform == "win32":
        return _place(desktop / "liverflow.lnk", _windows_link(arguments))
    if sys.platform == "darwin":
        script = f"#!/bin/sh\n# {_MARK}\nexec {shlex.join([sys.executable, *arguments])}\n"
        return _place(desktop / "liverflow.command", script.encode(errors="surrogateescape"))
    entry = _desktop_entry([sys.executable, *arguments]).encode(errors="surrogateescape")
    path = _place(desktop / "liverflow.desktop", entry)
    _tell_desktop("gio", "set", str(path), "metadata::trusted", "true")  # or GNOME opens it as text
    with suppress(OutputError):  # the menu of applications, as some desktops show no icons
        _place(user_data_path("applications") / path.name, entry)
    return path


def show_without_terminal(message: str) -> None:
    """The shortcuts of Windows and Linux open no terminal, so that a refusal would go unseen."""
    if sys.platform == "win32" and sys.stderr is None:
        import ctypes

        ctypes.windll.user32.MessageBoxW(None, message, "liverflow", 0)
    elif sys.platform == "linux" and not sys.stderr.isatty():
        _tell_desktop("notify-send", "--", "liverflow", message)


def _tell_desktop(*command: str) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):  # not every desktop has the program
        subprocess.run(command, capture_output=True, timeout=_LONGEST_WAIT_S, check=False)


def _place(path: Path, content: bytes) -> Path:
    mark = _MARK.encode("utf-16-le" if path.suffix == ".lnk" else "utf-8")
    with writing(path):
        if path.exists() and mark not in path.read_bytes():
            raise OutputError(f"{path}: a file of your own; move it away first")
        write_atomically(path, content)
        path.chmod(0o755)
    return path


def _windows_link(arguments: Sequence[str]) -> bytes:
    import pythoncom
    from win32com.shell import shell

    link = pythoncom.CoCreateInstance(
        shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink
    )
    link.SetPath(str(Path(sys.executable).with_name("pythonw.exe")))  # Python without a console's window
    link.SetArguments(subprocess.list2cmdline(map(plain, arguments)))
    link.SetDescription(_MARK)
    with TemporaryDirectory() as folder:
        draft = Path(folder, "draft.lnk")
        link.QueryInterface(pythoncom.IID_IPersistFile).Save(str(draft), True)
        return draft.read_bytes()


def _desktop_entry(command: Sequence[str]) -> str:
    lines = (
        f"# {_MARK}",
        "[Desktop Entry]",
        "Type=Application",
        "Name=liverflow",
        "Comment=Liver segmentation and volumetry",
        "Icon=applications-science",
        "Categories=Science;MedicalSoftware;",
        f"Exec={' '.join(map(_quoted, command))}",
        "Terminal=false",
    )
    return "\n".join(lines) + "\n"


def _quoted(word: str) -> str:
    """The Desktop Entry Specification escapes an argument, and then the whole line as a string."""
    argument = "".join(f"\\{letter}" if letter in '"`$\\' else letter for letter in word)
    return '"' + argument.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%") + '"'
