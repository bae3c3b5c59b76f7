"""`liverflow review`"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from threading import Thread

from liverflow.errors import InputError
from liverflow.system.paths import long_path
from liverflow.system.user import login_name


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=long_path, metavar="DIR", help="a result, batch or node folder")
    add_page_arguments(parser)
    parser.add_argument(
        "--scans", type=long_path, metavar="PATH", help="a folder that holds the scans, if they have moved"
    )


def add_page_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        type=int,
        default=0,
        metavar="N",
        help="the port to serve the page on (default: any free one)",
    )
    parser.add_argument("--no-browser", action="store_true", help="print the address, and open no browser")
    parser.add_argument(
        "--reviewer", metavar="NAME", help="the name to store with each verdict (default: your login name)"
    )


def reviewer_of(arguments: Namespace) -> str:
    return (arguments.reviewer or "").strip() or login_name()


def run(arguments: Namespace) -> int:
    import webbrowser

    from liverflow.review.server import Server

    if arguments.scans and not arguments.scans.exists():
        raise InputError(f"{arguments.scans}: no such file or folder")
    server = Server.of(arguments.directory, arguments.port)
    print(server.address(), flush=True)
    print("Ctrl-C stops it. Unsaved edits are kept.", file=sys.stderr)
    if not arguments.no_browser:
        Thread(target=webbrowser.open, args=[server.address(once=True)], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run(reviewer=reviewer_of(arguments), scans=arguments.scans)
    return 0
