"""Tables that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?([eE][-+]?\d+)?")


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, object] | Sequence[object]]) -> bytes:
    """UTF-8 CSV of rows given by column name or in column order. None or an absent name is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (columns, *rows):
        writer.writerow(map(_as_text, map(row.get, columns) if isinstance(row, Mapping) else row))
    return text.getvalue().encode(errors="backslashreplace")


def _as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if value is None or isinstance(value, Real):
        return value
    if _NEGATIVE_NUMBER.fullmatch(text := str(value)):
        return text
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
