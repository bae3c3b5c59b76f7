"""Studies that wait for their turn."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from heapq import heappop, heappush

LONGEST_WAIT_S = 900


class DueStudies:
    """Iterating gives each study when it falls due, until `close`. Any thread may add to it."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._queue: list[tuple[float, str]] = []  # a heap; it also holds replaced appointments
        self._failures: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._closed = False

    def schedule(self, study_uid: str, wait_s: float) -> None:
        """Replaces any earlier appointment of this study, and forgets its failures."""
        with self._changed:
            del self._failures[study_uid]
            self._due[study_uid] = time.monotonic() + wait_s
            heappush(self._queue, (self._due[study_uid], study_uid))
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
                due, first = self._queue[0] if self._queue else (math.inf, "")
                if (wait_s := due - time.monotonic()) > 0:
                    self._changed.wait(min(wait_s, LONGEST_WAIT_S))
                    continue
                heappop(self._queue)
                if self._due.get(first) == due:
                    del self._due[first]
                    return first
        return None
