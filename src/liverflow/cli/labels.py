"""The options that say what a mask's labels are, for `measure` and `batch`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from liverflow.cli.common import label_list, positive_integer
from liverflow.errors import InputError


def add_label_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--label",
        dest="labels",
        type=label_list,
        action="extend",
        metavar="LIST",
        help="the labels that make up the liver, such as 1,2 (default: all)",
    )
    parser.add_argument(
        "--role",
        dest="roles",
        type=_role,
        action="append",
        default=[],
        metavar="LABEL=ROLE",
        help="what a label is: liver, lesion, territory, remnant, graft, segment_N, spleen or ignore; "
        "may be repeated",
    )


def label_choices(arguments: Namespace) -> dict[str, Any]:
    """As keywords of `Options`."""
    if len(roles := dict(arguments.roles)) < len(set(arguments.roles)):
        raise InputError("--role gives one label two roles")
    return {"labels": arguments.labels and tuple(arguments.labels), "roles": roles or None}


def _role(text: str) -> tuple[int, str]:
    label, equals, role = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not LABEL=ROLE, such as 2=lesion")
    return positive_integer(label.strip()), role.strip().lower()
