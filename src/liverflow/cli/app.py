"""`liverflow app`"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from threading import Thread

from liverflow.cli.review import add_page_arguments, reviewer_of
from liverflow.errors import LiverflowError
from liverflow.system.paths import long_path, plain


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "directory",
        type=Path,
        nargs="?",
        metavar="DIR",
        help="the folder for your scans and results (default: liverflow, in your documents)",
    )
    add_page_arguments(parser)
    parser.add_argument(
        "--shortcut", action="store_true", help="put a shortcut to the app on the desktop, and stop"
    )


def run(arguments: Namespace) -> int:
    from liverflow.app.shortcut import show_without_terminal

    try:
        return _run(arguments)
    except LiverflowError as error:
        if not arguments.no_browser:
            show_without_terminal(plain(error))
        raise


def _run(arguments: Namespace) -> int:
    import webbrowser

    from platformdirs import user_documents_path

    from liverflow.app.serving import ServerLock, app_engine
    from liverflow.app.shortcut import make_shortcut
    from liverflow.app.workspace_folder import WorkspaceFolder
    from liverflow.review.server import Server

    directory = long_path(arguments.directory or user_documents_path() / "liverflow")
    if arguments.shortcut:
        chosen = {name: getattr(arguments, name) for name in ("reviewer", "port", "threads")}
        options = [f"--{name}={value}" for name, value in chosen.items() if value]
        print(f"made {make_shortcut(['app', str(WorkspaceFolder.opened(directory).directory), *options])}")
        return 0
    lock = ServerLock(directory)
    with lock.taken() as was_free:
        if not was_free:
            address, for_browser = lock.holders_addresses()
            print(address, flush=True)
            print("This workspace is open already.", file=sys.stderr)
            if not arguments.no_browser:
                webbrowser.open(for_browser)
            return 0
        workspace = WorkspaceFolder.opened(directory)
        server = Server.of(workspace.directory, arguments.port)
        lock.announce(server)
        print(server.address(), flush=True)
        print(
            f"The workspace is {plain(workspace.directory)}. Quit in the page, or Ctrl-C, stops it.",
            file=sys.stderr,
        )
        if not arguments.no_browser:
            Thread(target=webbrowser.open, args=[server.address(once=True)], daemon=True).start()
        with (
            suppress(KeyboardInterrupt),
            app_engine(server, workspace, reviewer=reviewer_of(arguments)) as engine,
        ):
            engine.run([server.listener])
    return 0
