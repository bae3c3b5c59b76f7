"""The one way from values to HTML. Every value is escaped, so users' text stays text."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from liverflow.version import __version__
from liverflow.writers.report.advice import ADVICE


@cache
def _environment(*folders: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([Path(__file__).parent / "templates", *folders]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, advice=ADVICE)
    return environment


def render_page(template_name: str, /, *folders: Path, **values: object) -> bytes:
    """Fill a template that extends `base.html`, which has the blocks `title`, `style` and `body`.

    `folders` hold further templates.
    """
    parts = _environment(*folders).get_template(template_name).generate(values)
    return b"".join(part.encode(errors="replace") for part in parts)  # a file name may not be text


def compile_templates(*names: str) -> None:
    """Ahead of the page that needs them."""
    for name in names:
        _environment().get_template(name)
