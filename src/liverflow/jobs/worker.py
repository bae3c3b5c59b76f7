"""A child process that runs one call at a time, so that a crash costs that call alone.

The standard pools cannot tell which call a dead process held, and their children outlive a killed parent.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import TypeVar, cast

from liverflow.system.cores import LIMIT_VARIABLES
from liverflow.system.garbage import collect_garbage_rarely

Returned = TypeVar("Returned")

TIME_LIMIT_S = 1800


class WorkerLostError(Exception):
    """The process ended during a call."""


class Worker:
    """Starts on the first call, and again after a death."""

    def __init__(self, *, threads: int, time_limit_s: float = TIME_LIMIT_S) -> None:
        self.threads = threads
        self._time_limit_s = time_limit_s
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def call(self, function: Callable[..., Returned], *arguments: object) -> Returned:
        process = self._running_process()
        assert process.stdin and process.stdout
        timer = threading.Timer(self._time_limit_s, process.kill)
        timer.daemon = True
        timer.start()
        try:
            # Twice, so that the thread that receives it has nothing to import.
            pickle.dump(pickle.dumps((function, arguments)), process.stdin)
            process.stdin.flush()
            return cast(Returned, pickle.load(process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            _end(process)
            raise WorkerLostError(
                f"the worker ended with code {process.returncode}: it crashed, was killed, "
                f"ran out of memory or took over {self._time_limit_s:g} s"
            ) from error
        finally:
            timer.cancel()

    def close(self) -> None:
        """End the process now. Any thread may call this; a call in progress raises `WorkerLostError`."""
        with self._lock:
            self._closed = True
            if self._process:
                _end(self._process)

    def _running_process(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise WorkerLostError("the worker was stopped")
            if self._process and self._process.poll() is None:
                return self._process
            if self._process:
                _end(self._process)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],  # -P: import nothing from the current folder
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | dict.fromkeys((*LIMIT_VARIABLES, "NUMBA_NUM_THREADS"), str(self.threads)),
                start_new_session=True,  # Ctrl-C is for the parent alone
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
            )
            return self._process


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):  # of a broken pipe, Windows says that an argument is invalid
            pipe.close()


def _serve() -> None:
    collect_garbage_rarely()
    # A library that loads asks what standard input is, and on Windows that waits for any read of it to end.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    calls: SimpleQueue[bytes] = SimpleQueue()

    def receive() -> None:
        with _then_exit():
            while True:
                calls.put(pickle.load(requests))

    threading.Thread(target=receive, daemon=True).start()
    with _then_exit():
        while True:
            function, arguments = pickle.loads(calls.get())
            pickle.dump(function(*arguments), replies)
            replies.flush()
            gc.collect(1)  # Jinja's macros leave a report's scan in a cycle, among the young objects


@contextmanager
def _then_exit() -> Iterator[None]:
    """End the whole process when either of its threads stops."""
    try:
        with suppress(EOFError, BrokenPipeError):  # the pipes close however the parent ends
            yield
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
