"""Refuses long paths as Windows does by default. Wine takes any, and so may a developer's Windows."""

import errno
import ntpath
import os
import sys

MOST_CHARACTERS = 259
MORE_DATA = 234
EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}


def refuse_long_paths(event, arguments):
    if event not in EVENTS:
        return
    for path in arguments[: 2 if event == "os.rename" else 1]:
        absolute = os.path.abspath(path) if isinstance(path, str | os.PathLike) else ""  # noqa: PTH100
        if len(absolute) > MOST_CHARACTERS and not absolute.startswith("\\\\?\\"):
            raise FileNotFoundError(errno.ENOENT, "The path is too long", absolute)


def final_name(path, ask_system=ntpath._getfinalpathname):
    """Wine 8, unlike Windows, cannot follow the links in a long path. The tests' paths have none."""
    try:
        return ask_system(path)
    except OSError as error:
        if error.winerror != MORE_DATA:
            raise
        return path


sys.addaudithook(refuse_long_paths)
ntpath._getfinalpathname = final_name
