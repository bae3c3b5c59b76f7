"""Options and terminal output that several commands share."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from liverflow.segmentation import Segmentation

EXIT_CODES = {"ok": 0, "partial": 0, "doubtful": 3, "no_liver": 3}
_LOG_INTERVAL_S = 60


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def add_method_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--method", choices=["network", "waterflow"], help="default: network")


def add_model_arguments(parser: ArgumentParser) -> None:
    add_method_argument(parser)
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model made by `liverflow train`")


def add_output_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True, help="the result folder")
    parser.add_argument(
        "--format",
        dest="formats",
        type=lambda text: tuple(name.strip().lower() for name in text.split(",") if name.strip()),
        default="nifti,report",
        metavar="LIST",
        help="any of nifti,report,seg,rtstruct,sr,stl (default: %(default)s)",
    )
    parser.add_argument("--identify", action="store_true", help="add the patient ID and study date")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Give a function of (done, total) that draws a bar with the time left, from its first call on."""
    with ExitStack() as stack:
        bar = None
        logged_at = monotonic()

        def update(done: int, total: int) -> None:
            nonlocal bar, logged_at
            if bar is None:
                from rich.console import Console
                from rich.progress import MofNCompleteColumn, Progress

                columns = (*Progress.get_default_columns(), MofNCompleteColumn())
                console = Console(stderr=True)
                bar = stack.enter_context(
                    Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
                )
                bar.add_task(description)
            bar.update(bar.task_ids[0], completed=done, total=total)
            if bar.disable and monotonic() - logged_at > _LOG_INTERVAL_S:  # a log file gets plain lines
                logged_at = monotonic()
                print(f"{description}: {done} of {total}", file=sys.stderr)

        yield update


def announce(result: Segmentation, directory: Path) -> int:
    """Print the outcome of a run and return its exit code."""
    headline = {
        "ok": f"liver volume {result.volume_ml or 0:.0f} mL",
        "partial": f"{result.imaged_volume_ml or 0:.0f} mL imaged; no whole-liver volume",
        "doubtful": "the checks failed; look at the mask and correct it before measuring",
        "no_liver": "no liver found",
    }[result.status]
    source = result.scan.source
    print(f"{result.status}: {headline}" + (" (synthetic scan)" if source.synthetic else ""))
    for finding in result.findings:
        print(f"  {finding.message}")
    if source.stack_id:
        print(f"stack: {source.stack_id}" + (f" {source.description!r}" if source.description else ""))
    print(f"saved in {directory}")
    return EXIT_CODES[result.status]
