"""Timing a call, or a command in a new process."""

import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

LIVERFLOW = (sys.executable, "-m", "liverflow")


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    cpu_seconds: float


def in_new_process(function, *arguments):
    """A child inherits its parent's peak memory, so all heavy work stays out of this process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work, repeats):
    """After one run that warms the caches, and is not counted."""
    work()
    return statistics.median(seconds_of(work) for _ in range(repeats))


def command_cost(*words):
    """Of one run, which may end with a mask that is doubted."""
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 3):
        raise SystemExit(f"failed: {words}")
    return Cost(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def median_cost(costs):
    seconds, peaks_mb, cpu_seconds = zip(*costs, strict=True)
    return Cost(statistics.median(seconds), max(peaks_mb), statistics.median(cpu_seconds))
