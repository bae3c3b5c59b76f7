"""A page's scripts, inside the page.

They are JavaScript modules, which import each other by their paths from `liverflow/` on. A page that is
opened from a file may load no other file, so an import map gives each module as a `data:` address.
"""

import re
from base64 import b64encode
from functools import cache
from pathlib import Path

_IMPORT = re.compile(r'^(?:import|\}) (?:.* )?"(liverflow/[\w/]+\.js)";$', re.MULTILINE)
_TYPES = re.compile(r"^ */\*\*.*?\*/\n", re.MULTILINE | re.DOTALL)  # left out, to keep a report small
_ROOT = Path(__file__).parents[3]


@cache
def import_map(first_module: str) -> dict[str, dict[str, str]]:
    """For that module, and all that it imports."""
    addresses, wanted = {}, [first_module]
    while wanted:
        name = wanted.pop()
        if name not in addresses:
            source = _TYPES.sub("", (_ROOT / name).read_text(encoding="utf-8"))
            wanted += _IMPORT.findall(source)
            named = f"{source}//# sourceURL={name}"  # for a browser's error messages
            addresses[name] = (
                f"data:text/javascript;charset=utf-8;base64,{b64encode(named.encode()).decode()}"
            )
    return {"imports": addresses}
