"""How much of the machine a run may take."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A container's CPU time for each period, and that period: in cgroups version 2, then version 1.
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
_LIMIT = "LIVERFLOW_THREADS"
LIMIT_VARIABLES = (_LIMIT, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def usable_cores() -> int:
    """The cores that this process may use: under a job scheduler or in a container, not all."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = (int(word) for name in names for word in (_CGROUP / name).read_text().split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    limit = os.environ.get(_LIMIT, "")
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) else cores


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    """Limit this process and those that it starts. Libraries take it up if they are imported afterwards."""
    before = {name: os.environ.get(name) for name in LIMIT_VARIABLES if threads}
    os.environ.update(dict.fromkeys(before, str(threads)))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
