"""Decoding compressed frames in other processes.

On damaged data the JPEG decoders abort, crash or print to the terminal, and none of that can be caught
from Python. A cohort run or a DICOM node must outlive one bad file.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from pydicom.uid import UID

from liverflow.errors import InputError
from liverflow.imaging.volume import Array
from liverflow.system.cores import usable_cores

_PIXELS_PER_PROCESS = 4_000_000  # fewer are decoded sooner than another process starts
_START_SECONDS, _SECONDS_PER_PIXEL = 30, 2e-5  # a deadline far beyond any honest decoding


class Job(NamedTuple):
    name: str
    syntax: str
    options: dict[str, Any]
    stream: bytes

    @property
    def pixel_count(self) -> int:
        return int(self.options["rows"] * self.options["columns"])


def decode_apart(jobs: list[Job]) -> Iterator[Array]:
    if not jobs:
        return
    count = min(usable_cores(), 8, 1 + len(jobs) * jobs[0].pixel_count // _PIXELS_PER_PROCESS)
    shares = [jobs[len(jobs) * part // count : len(jobs) * (part + 1) // count] for part in range(count)]
    with ThreadPoolExecutor(count) as pool:
        for share, output in zip(shares, pool.map(_run, shares), strict=True):
            for job in share:
                try:
                    yield np.load(output)
                except (EOFError, ValueError):
                    raise InputError(
                        f"{job.name}: its {UID(job.syntax).name} data cannot be decoded"
                    ) from None


def _run(jobs: list[Job]) -> BytesIO:
    """The frames as .npy records, up to the first that failed."""
    try:
        output = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.decoder_process"],
            input=pickle.dumps([job[1:] for job in jobs]),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            timeout=_START_SECONDS + _SECONDS_PER_PIXEL * sum(job.pixel_count for job in jobs),
            check=False,
        ).stdout
    except subprocess.TimeoutExpired as late:
        output = late.stdout or b""
    return BytesIO(output)
