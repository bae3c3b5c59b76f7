"""The options of a planned operation."""

from argparse import ArgumentParser, Namespace
from typing import Any

from liverflow.anatomy.operations import OPERATIONS
from liverflow.errors import InputError


def add_resection_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("a planned operation")
    group.add_argument(
        "--resect",
        action="append",
        metavar="SEGMENTS",
        help=f"the segments to remove, such as 5,6,7,8; or {', '.join(OPERATIONS)}",
    )
    group.add_argument(
        "--recipient-weight",
        type=float,
        metavar="KG",
        help="the recipient's weight, for the graft-to-recipient weight ratio",
    )


def resection_choices(arguments: Namespace) -> dict[str, Any]:
    """The keywords for `Options`. Only a supplied mask can give a graft without --resect."""
    if arguments.recipient_weight is not None and not (arguments.resect or "mask" in arguments):
        raise InputError("--recipient-weight needs the graft: name its segments with --resect")
    return {"resect": arguments.resect, "recipient_weight_kg": arguments.recipient_weight}
