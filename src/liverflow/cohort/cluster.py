"""Running tasks on a Dask cluster whose workers see the same files."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from distributed import Client, KilledWorker, wait

from liverflow.cohort.runners import Outcomes, Task, Value
from liverflow.errors import InputError, LiverflowError
from liverflow.jobs.job import Failure

_TIME_LIMIT_S = 30


@dataclass(frozen=True)
class ClusterRunner:
    address: str
    most_workers: int | None = None

    def run(self, tasks: Iterator[tuple[int, Task[Value]]], *, count: int) -> Outcomes[Value]:
        with self._connect() as client:
            running: dict[Any, int] = {}
            try:
                while True:
                    # One task a thread, as Dask blames a worker's death on the tasks queued there too.
                    # Counted each time, as workers come and go.
                    threads = max(1, sum(client.nthreads().values()))
                    room = min(threads, self.most_workers or threads) - len(running)
                    for number, task in islice(tasks, max(0, room)):
                        running[client.submit(task, 1, pure=False)] = number
                    if not running:
                        return
                    with suppress(TimeoutError):
                        wait(list(running), timeout=2, return_when="FIRST_COMPLETED")
                    for future in [future for future in running if future.done()]:
                        try:
                            outcome = _outcome(future)
                        except TimeoutError:  # its worker has just died, so Dask runs it again
                            continue
                        yield running.pop(future), outcome
            except (OSError, CancelledError) as error:
                raise LiverflowError(
                    f"lost the scheduler at {self.address}; run again to continue"
                ) from error

    def _connect(self) -> Any:
        try:
            return Client(self.address, timeout=_TIME_LIMIT_S)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {self.address!r}") from error


def _outcome(future: Any) -> Any:
    try:
        return future.result(timeout=_TIME_LIMIT_S)
    except KilledWorker:
        return Failure("each worker that took it crashed or ran out of memory", worker_lost=True)
    except (ImportError, AttributeError, RuntimeError) as error:  # a task never raises, but unpickling it may
        raise LiverflowError(f"the cluster needs this release of liverflow installed: {error}") from error
