"""`liverflow history`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.cli.common import add_json_argument, positive_integer, print_json
from liverflow.errors import InputError
from liverflow.system.paths import long_path
from liverflow.system.user import login_name

if TYPE_CHECKING:
    from liverflow.results.revisions import Revision
    from liverflow.store.folder import ResultFolder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=long_path, metavar="DIR", help="a result's folder")
    change = parser.add_mutually_exclusive_group()
    change.add_argument(
        "--restore", type=positive_integer, metavar="N", help="bring back the masks of revision N"
    )
    change.add_argument(
        "--take",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="use these files as masks of the structure that --as names",
    )
    change.add_argument(
        "--ignore",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="note that these image files are not corrections",
    )
    parser.add_argument(
        "--as",
        dest="group",
        metavar="STRUCTURE",
        help="what the files of --take outline, such as liver or lesion",
    )
    parser.add_argument(
        "--structures", default="", metavar="LIST", help="restore only these structures, such as spleen"
    )
    parser.add_argument("--by", metavar="NAME", help="who makes the change (default: your login name)")
    parser.add_argument(
        "--scans", type=long_path, metavar="PATH", help="where the scan is now, if it has moved"
    )
    add_json_argument(parser)


def run(arguments: Namespace) -> int:
    from liverflow.pipeline.decisions import revisions_in
    from liverflow.readers.refusals import printable
    from liverflow.store.folder import ResultFolder
    from liverflow.store.workspace import marker_name

    if any((arguments.directory / marker_name(command)).exists() for command in ("batch", "listen")):
        raise InputError(f"{arguments.directory}: holds many results; name the folder of one of them")
    if bool(arguments.take) != bool(arguments.group):
        raise InputError("--take and --as go together, as in --take mine.nii.gz --as liver")
    if arguments.structures and not arguments.restore:
        raise InputError("--structures goes with --restore")
    folder = ResultFolder(arguments.directory)
    if arguments.restore or arguments.take or arguments.ignore:
        _change(folder, arguments)

    contents = folder.look()
    revisions = revisions_in(contents)
    for revision in revisions:
        print(_line(revision))
    for name in contents.edited:
        print(f"{name} was edited in another program. It will be measured at the next run, save or verdict.")
    for name in contents.strays:
        print(f"{printable(name)} is not measured. If it is a correction, use --take; if not, --ignore.")
    if arguments.json:
        keys = ("number", "time", "author", "is_person", "summary", "note")
        print_json(
            arguments, {"revisions": [{key: getattr(each, key) for key in keys} for each in revisions]}
        )
    return 0


def _change(folder: ResultFolder, arguments: Namespace) -> None:
    from liverflow.pipeline import decisions
    from liverflow.pipeline.locating import find_scan
    from liverflow.pipeline.stored import commit, load

    def found(files: list[Path]) -> list[Path]:
        """A bare name is that of a file in the result's folder."""
        return [long_path(folder.path / file if (folder.path / file).exists() else file) for file in files]

    stored = load(folder, find_scan(folder, arguments.scans))
    stored.contents.check(())
    by = (arguments.by or "").strip() or login_name()
    if arguments.restore:
        groups = [word.strip().lower() for word in arguments.structures.split(",") if word.strip()]
        stored = decisions.restored(stored, arguments.restore, groups, by=by)
    elif arguments.take:
        stored = decisions.with_files_as_masks(
            stored, found(arguments.take), arguments.group.strip().lower(), by=by
        )
    else:
        stored = decisions.with_files_ignored(stored, found(arguments.ignore), by=by)
    commit(stored)


def _line(revision: Revision) -> str:
    def safe(text: str) -> str:
        return "".join(letter if letter.isprintable() else " " for letter in text)

    time = safe(revision.time)
    with suppress(ValueError):  # an earlier release's may have been edited by hand
        time = datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M")
    note = f' "{safe(revision.note)}"' if revision.note else ""
    return f"{revision.number:>3}  {time}  {safe(revision.author)}: {revision.summary}{note}"
