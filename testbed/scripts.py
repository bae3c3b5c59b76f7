"""The arguments, tables, clocks and servers of the scripts in `benchmarks` and `recipes`."""

import argparse
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def data_parser(doc):
    """For a module whose docstring is `doc`, and whose first argument is the folder of real scans."""
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA", help="the folder of real scans")
    return parser


def print_head(*titles):
    """Begin a Markdown table."""
    print("\n|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")


def timed(work, *arguments, **options):
    """Wall and CPU seconds, with those of the processes that it waits for."""

    def clocks():
        return time.perf_counter(), time.process_time() + sum(os.times()[2:4])

    before = clocks()
    work(*arguments, **options)
    return tuple(now - then for now, then in zip(clocks(), before, strict=True))


@contextmanager
def served(command, folder):
    """The address of `liverflow review` or `liverflow app`, while it runs."""
    words = [sys.executable, "-m", "liverflow", command, folder, "--no-browser", "--reviewer", "A. Reader"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
