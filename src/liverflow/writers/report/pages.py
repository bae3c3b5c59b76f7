"""The one way from values to HTML. Every value is escaped, so users' text stays text."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from liverflow.version import __version__
from liverflow.writers.report.script_modules import import_map


class _Compiled(FileSystemBytecodeCache):
    """Compiling is a third of a report's time, so it is kept beside Python's own, if that can be written."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder / "__pycache__"), f"%s.{__version__}.jinja-{jinja2.__version__}")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def _environment(*folders: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([Path(__file__).parent / "templates", *folders]),
        bytecode_cache=_Compiled(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, import_map=import_map)
    return environment


def render_page(template_name: str, /, *folders: Path, **values: object) -> bytes:
    """Fill a template that extends `base.html`, which has the blocks `title`, `style` and `body`.

    Its block `script` may name a JavaScript module to run. `folders` hold further templates.
    """
    parts = _environment(*folders).get_template(template_name).generate(values)
    return b"".join(part.encode(errors="replace") for part in parts)  # a file name may not be text
