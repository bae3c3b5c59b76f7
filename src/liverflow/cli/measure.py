"""`liverflow measure`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from liverflow.cli.common import positive_integer
from liverflow.cli.segment import add_scan_arguments, options_from, scan_from, summarise


def add_arguments(parser: ArgumentParser) -> None:
    add_scan_arguments(parser)
    parser.add_argument("mask", type=Path, metavar="MASK", help="NIfTI, NRRD, .seg.nrrd or DICOM SEG")
    parser.add_argument(
        "--label",
        dest="labels",
        type=lambda text: [positive_integer(number.strip()) for number in text.split(",")],
        action="extend",
        metavar="LIST",
        help="the labels that make up the liver, such as 1,2 (default: all)",
    )


def run(arguments: Namespace) -> int:
    from liverflow.pipeline import measure_to_folder

    options = options_from(arguments)
    result = measure_to_folder(
        scan_from(arguments), arguments.mask, arguments.output, options, labels=arguments.labels
    )
    return summarise(result, arguments.output)
