"""Tables that are safe to open in a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?([eE][-+]?\d+)?")


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, object] | Sequence[object]]) -> bytes:
    """A CSV file of rows given by column name or in column order. None or an absent name is an empty cell.

    Excel reads UTF-8 only after a byte order mark. A table of plain ASCII needs none, and gets none.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (columns, *rows):
        writer.writerow(map(_as_text, map(row.get, columns) if isinstance(row, Mapping) else row))
    content = text.getvalue().encode(errors="backslashreplace")
    return content if content.isascii() else codecs.BOM_UTF8 + content


def _as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if value is None or isinstance(value, Real):
        return value
    if _NEGATIVE_NUMBER.fullmatch(text := str(value)):
        return text
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
