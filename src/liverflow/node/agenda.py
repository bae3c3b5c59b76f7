"""Studies that wait for their turn."""

import threading
import time
from collections import Counter
from collections.abc import Iterator

LONGEST_WAIT_S = 900


class Agenda:
    """Iterating gives each study when it falls due, until `close`. Any thread may add to it."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._failures: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._closed = False

    def schedule(self, study_uid: str, wait_s: float) -> None:
        """Replaces any earlier appointment of this study, and forgets its failures."""
        with self._changed:
            del self._failures[study_uid]
            self._due[study_uid] = time.monotonic() + wait_s
            self._changed.notify()

    def retry(self, study_uid: str, first_wait_s: float) -> float:
        """Schedule again, waiting twice as long after each failure; return the wait."""
        with self._changed:
            failures = self._failures[study_uid]
            wait_s = min(first_wait_s * 2.0 ** min(failures, 30), max(first_wait_s, LONGEST_WAIT_S))
            self.schedule(study_uid, wait_s)
            self._failures[study_uid] = failures + 1
        return wait_s

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[str]:
        while (study_uid := self._wait_for_next()) is not None:
            yield study_uid

    def _wait_for_next(self) -> str | None:
        with self._changed:
            while not self._closed:
                first = min(self._due, key=self._due.__getitem__, default=None)
                wait_s = LONGEST_WAIT_S if first is None else self._due[first] - time.monotonic()
                if first is not None and wait_s <= 0:
                    del self._due[first]
                    return first
                self._changed.wait(min(wait_s, LONGEST_WAIT_S))
        return None
