"""Where tasks run, and the default: processes on this computer."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol, TypeVar

from liverflow.jobs.job import Failure
from liverflow.jobs.worker import Worker, WorkerLostError
from liverflow.system.cores import usable_cores

Value = TypeVar("Value")
Task = Callable[[int], Value | Failure]  # can be pickled; is told how many threads it may use
Outcomes = Generator[tuple[int, Value | Failure], None, None]


class Runner(Protocol):
    def run(self, tasks: Iterator[tuple[int, Task[Value]]], *, count: int) -> Outcomes[Value]:
        """Give each task's number and outcome as it ends. Closing the generator abandons the rest."""
        ...


@dataclass(frozen=True)
class LocalRunner:
    most_workers: int | None = None

    def run(self, tasks: Iterator[tuple[int, Task[Value]]], *, count: int) -> Outcomes[Value]:
        cores = usable_cores()
        size = min(self.most_workers or cores, count)
        with ExitStack() as stack:
            waiters = stack.enter_context(ThreadPoolExecutor(size))
            running: dict[Future[Value | Failure], tuple[Worker, int]] = {}

            def feed(worker: Worker) -> None:
                if numbered := next(tasks, None):
                    running[waiters.submit(run_on_worker, worker, numbered[1])] = worker, numbered[0]

            for _ in range(size):
                worker = Worker(threads=max(1, cores // size))
                stack.callback(worker.close)
                feed(worker)
            while running:
                # The timeout lets Ctrl-C through on Windows.
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    worker, number = running.pop(future)
                    feed(worker)
                    yield number, future.result()


def run_on_worker(worker: Worker, task: Task[Value]) -> Value | Failure:
    try:
        return worker.call(task, worker.threads)
    except WorkerLostError as error:
        return Failure(str(error), worker_lost=True)
