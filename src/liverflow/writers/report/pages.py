"""The one way from values to HTML. Every value is escaped, so users' text stays text."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from liverflow.version import __version__


@cache
def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_page(template_name: str, /, **values: object) -> bytes:
    """Fill a template that extends `base.html`, which has the blocks `title`, `style` and `body`."""
    page = _environment().get_template(template_name).render({"version": __version__, **values})
    return page.encode(errors="replace")  # a file name may hold bytes that are not text
