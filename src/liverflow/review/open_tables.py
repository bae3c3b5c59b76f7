"""A reviewer may have the table open in Excel. Verdicts are saved all the same, and the table catches up."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from liverflow.errors import LiverflowError
from liverflow.store.collection import Collection

_RETRY_INTERVAL_S = 5


def table_warning(collection: Collection) -> str | None:
    if not (names := collection.outdated()):
        return None
    return (
        f"{names[0]} is open in another program, and so is out of date. Your work is saved. "
        "Close it there, and it is brought up to date."
    )


@contextmanager
def keeping_tables_current(collection: Collection) -> Iterator[None]:
    ending = Event()

    def retry() -> None:
        has_ended = False
        while not has_ended:
            has_ended = ending.wait(_RETRY_INTERVAL_S)
            with suppress(LiverflowError):
                if collection.outdated():
                    collection.publish()

    thread = Thread(target=retry, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()
