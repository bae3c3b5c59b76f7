"""Notes on scans that have no result, and so no history to keep them in."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import DecodeError, Struct, json

from liverflow.errors import DamagedError
from liverflow.store.rows import Row
from liverflow.store.swap import locked
from liverflow.system.files import digest, write_atomically

_NAME = ".liverflow-notes.json"


class Note(Struct):
    scan: str  # from `key_of`
    author: str
    time: str
    note: str


class _Notes(Struct):
    format_version: int = 1
    notes: list[Note] = []


def key_of(row: Row) -> str:
    return digest([row.input, row.subject, row.visit])


def read_notes(directory: Path) -> list[Note]:
    try:
        return json.decode((directory / _NAME).read_bytes(), type=_Notes).notes
    except FileNotFoundError:
        return []
    except (OSError, DecodeError) as error:
        raise DamagedError(f"{directory / _NAME}: cannot be read; move it away to go on") from error


def add_note(directory: Path, key: str, author: str, text: str) -> None:
    note = Note(key, author, datetime.now(UTC).isoformat(timespec="seconds"), text)
    with locked(directory):
        write_atomically(directory / _NAME, json.encode(_Notes(notes=[*read_notes(directory), note])))
