"""`liverflow measure`"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from liverflow.cli.common import label_list, positive_integer, progress_bar
from liverflow.cli.outcome import announce
from liverflow.cli.segment import add_scan_arguments, announce_mask, mask_alone, options_from
from liverflow.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_scan_arguments(parser)
    parser.add_argument(
        "mask", type=Path, metavar="MASK", help="NIfTI, NRRD, SEG, RTSTRUCT, or a folder of NIfTI masks"
    )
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
    parser.add_argument("--reviewed-by", metavar="NAME", help="accept the outline on this person's word")


def _role(text: str) -> tuple[int, str]:
    label, equals, role = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not LABEL=ROLE, such as 2=lesion")
    return positive_integer(label.strip()), role.strip().lower()


def run(arguments: Namespace) -> int:
    from liverflow.readers import read_ahead

    scan = read_ahead(arguments.scan)
    from liverflow.pipeline.folders import measure_to_folder, scan_for
    from liverflow.pipeline.supplied import run_supplied

    if len(roles := dict(arguments.roles)) < len(set(arguments.roles)):
        raise InputError("--role gives one label two roles")
    labels = arguments.labels and tuple(arguments.labels)
    options = replace(options_from(arguments), labels=labels, roles=roles, reviewed_by=arguments.reviewed_by)
    if not arguments.reviewed_by:
        import_module("liverflow.methods.network.method")  # now, while the scan is being unpacked
    directory = None if mask_alone(arguments) else arguments.output
    with progress_bar("Reading headers") as progress:
        scan = scan_for(scan, arguments.mask, options.series, directory, progress)
    if directory is None:
        return announce_mask(run_supplied(scan, arguments.mask, options), arguments)
    result = measure_to_folder(scan, arguments.mask, arguments.output, options)
    return announce(result, arguments)
