"""Options and terminal output that several commands share."""

from __future__ import annotations

import json
import os
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic

from liverflow.system.paths import long_path
from liverflow.writers.formats import DEFAULT_FORMATS, FORMATS

EXIT_CODES = {"ok": 0, "partial": 0, "doubtful": 3, "no_liver": 3}
_LOG_INTERVAL_S = 60


def label_list(text: str) -> list[int]:
    return [positive_integer(number.strip()) for number in text.split(",")]


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and nothing else, on standard output"
    )


def print_json(arguments: Namespace, value: object) -> None:
    """With `--json`, whatever else a command prints goes to standard error."""
    print(json.dumps(value, indent=2), file=arguments.stdout)


def add_method_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--method", choices=["network", "waterflow"], help="how to find the liver (default: network)"
    )


def add_settings_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--settings",
        metavar="LIST",
        help="settings for the water flow: paper, or NAME=VALUE, as in paper,gamma=0.5",
    )


def add_model_arguments(parser: ArgumentParser) -> None:
    add_method_argument(parser)
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="a model made by `liverflow train`, or `open` for the network that allows commercial use",
    )


def add_output_arguments(parser: ArgumentParser, output: str = "the result folder") -> None:
    parser.add_argument("-o", "--output", type=long_path, metavar="DIR", required=True, help=output)
    parser.add_argument(
        "--format",
        dest="formats",
        default=",".join(DEFAULT_FORMATS),
        metavar="LIST",
        help=f"the files to write: any of {', '.join(FORMATS)} (default: %(default)s)",
    )
    parser.add_argument(
        "--structures",
        default="",
        metavar="LIST",
        help="what to find besides the liver: spleen,segments,lesions",
    )
    parser.add_argument(
        "--identify",
        action="store_true",
        help="write the patient ID, the study date and the scan's full path into the outputs",
    )


def add_pixel_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--pixel-mm", type=float, metavar="MM", help="the pixel size of a PNG, JPEG or TIFF picture"
    )


class _AddMap(Action):
    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, text: object, option_string: str | None = None
    ) -> None:
        name, _, image = (part.strip() for part in str(text).partition("="))
        if not name or not image:
            parser.error(f"--map {text!r} is not NAME=FILE, such as pdff=fat.nii.gz")
        if name in namespace.maps:
            parser.error(f"--map names {name!r} twice")
        # A shell leaves the tilde alone after an equals sign.
        namespace.maps = namespace.maps | {name: os.path.expanduser(image)}  # noqa: PTH111 - keeps a ./


def add_map_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--map",
        dest="maps",
        action=_AddMap,
        default={},
        metavar="NAME=FILE",
        help="a quantitative map to measure in each region: a file or a series ID; repeat it for more",
    )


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
