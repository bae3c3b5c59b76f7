"""highdicom's table of the standard's modules, parsed one module at a time.

highdicom parses all 22 MB of it on first use, in 0.2 s and 130 MB. An object of ours needs a twentieth.
"""

from __future__ import annotations

import json
import mmap
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import highdicom

from liverflow.system.imports import is_own_process

_FILE = Path(highdicom.__file__).with_name("_standard") / "module_attribute_map.json"
_MODULE_START = re.compile(rb'\n  "([\w-]+)": ')  # the file is indented by two, and no string holds a newline
_USERS = ("highdicom._standard_utils", "highdicom.base", "highdicom.image")


class ModuleTable(Mapping[str, Any]):
    """Each module's attributes, by its name. Empty if the file is not laid out as we know it."""

    def __init__(self, path: Path) -> None:
        self._path, self._parsed = path, dict[str, Any]()
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            starts = [(found[1].decode(), found.end()) for found in _MODULE_START.finditer(content)]
            ends = [start for _, start in starts[1:]] + [len(content)]
        self._spans = {name: (start, end) for (name, start), end in zip(starts, ends, strict=False)}

    def __getitem__(self, name: str) -> Any:
        if name not in self._parsed:
            start, end = self._spans[name]
            with self._path.open("rb") as file:
                file.seek(start)
                self._parsed[name], _ = json.JSONDecoder().raw_decode(file.read(end - start).decode())
        return self._parsed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)


def spare_highdicom() -> None:
    """Hand highdicom the same table in this form. A user's program keeps highdicom as it is."""
    if not is_own_process() or not _FILE.is_file() or not (table := ModuleTable(_FILE)):
        return
    for module in filter(None, map(sys.modules.get, _USERS)):
        vars(module)["get_module_attribute_map"] = lambda: table
    if search := vars(highdicom.utils).get("is_multiframe_image"):  # it would search anew for each slice
        by_class = cache(lambda uid: search(SimpleNamespace(SOPClassUID=uid)))
        vars(highdicom.utils)["is_multiframe_image"] = lambda image: by_class(image.SOPClassUID)
