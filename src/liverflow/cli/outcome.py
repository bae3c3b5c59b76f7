"""A result, as the terminal shows it."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from liverflow.cli.common import EXIT_CODES, print_json
from liverflow.system.paths import plain
from liverflow.writers import load_result

if TYPE_CHECKING:
    from liverflow.results.result import Result


def print_outcome(result: Result, arguments: Namespace, *more: str, alone: bool = False) -> int:
    """Print the outcome of a run and return its exit code. `alone` says that only the mask was written."""
    from liverflow.writers.wording import summary  # late, so that `--help` does not wait for numpy

    saved = [] if alone and result.status == "no_liver" else [f"saved in {plain(arguments.output)}"]
    lines = [*(line for line, _ in summary(result)), *saved, *more]
    print(*lines, sep="\n", file=sys.stderr if alone else sys.stdout)
    if arguments.json:
        print_json(arguments, _record(result, arguments.identify) if alone else load_result(arguments.output))
    return EXIT_CODES[result.status]


def _record(result: Result, identify: bool) -> object:
    from liverflow.results.privacy import withheld
    from liverflow.results.record import encoded
    from liverflow.writers.record import describe

    return json.loads(encoded(describe(withheld(result, identify), identify=identify)))
