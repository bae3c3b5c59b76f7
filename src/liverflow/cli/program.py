"""`liverflow`: the choice of a command, and one line for each way in which it can end early."""

import argparse
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import NoReturn

from liverflow.cli.common import positive_integer
from liverflow.errors import LiverflowError
from liverflow.system.cores import limited_to
from liverflow.system.garbage import collect_garbage_rarely
from liverflow.system.paths import plain
from liverflow.version import __version__

COMMANDS = {
    "app": "drop scans into a page in your browser, and review their results there",
    "segment": "segment the liver in one scan",
    "measure": "check and measure a mask that you drew or corrected",
    "inspect": "list a study's series, and mark the one that liverflow would use",
    "evaluate": "compare masks with reference masks",
    "train": "train or fine-tune a model on your own scans",
    "batch": "segment every scan in a folder, a list or a BIDS data set",
    "review": "go through results in the browser, and correct their masks",
    "history": "show who did what to a result, or bring back earlier masks",
    "listen": "receive studies from a PACS, and send the results back",
    "demo": "segment a built-in synthetic abdomen",
}
EXIT_REFUSED = 2
EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def print_help(self, file: object = None) -> None:
        print(self.format_help(), end="")  # argparse's own passes over a full disk

    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_REFUSED, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse(words: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="liverflow",
        description="Liver volumetry for MRI and CT. Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"liverflow {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"liverflow.cli.{name}")
            module.add_arguments(command)
            command.add_argument(
                "--threads", type=positive_integer, metavar="N", help="the most cores to use (default: all)"
            )
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):
            # Its console takes any letter, but a file or a pipe would get an old code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = parse(list(sys.argv[1:] if argv is None else argv))
        arguments.stdout = sys.stdout
        text_output = sys.stderr if getattr(arguments, "json", False) else sys.stdout
        with limited_to(arguments.threads), redirect_stdout(text_output):
            return int(arguments.run(arguments))
    except LiverflowError as error:
        print("liverflow:", *plain(error).splitlines(), file=sys.stderr)
        return EXIT_REFUSED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except ImportError as error:  # a compiled library says so when Ctrl-C cuts off its start
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        _discard_output()
        return EXIT_PIPE_CLOSED
    except OSError as error:  # a file that cannot be written is an OutputError, so this is what is printed
        if sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename:  # a broken pipe
            _discard_output()
            return EXIT_PIPE_CLOSED
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _discard_output()
        print(f"liverflow: standard output cannot be written: {error.strerror}", file=sys.stderr)
        return EXIT_REFUSED


def _discard_output() -> None:
    """Or else Python would fail again when it flushes standard output at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run_and_exit() -> NoReturn:
    """The program's entry."""
    collect_garbage_rarely()
    # liverflow shares its work among threads itself, and OpenBLAS's idle ones would spin on their cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    code = main()
    gc.freeze()  # or Python would search all objects for cycles as it exits
    sys.exit(code)
