"""`liverflow measure`"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from liverflow.cli.common import progress_bar
from liverflow.cli.labels import add_label_arguments, label_choices
from liverflow.cli.outcome import print_outcome
from liverflow.cli.segment import add_scan_arguments, options_from, save_and_print_mask, wants_mask_only
from liverflow.system.paths import long_path


def add_arguments(parser: ArgumentParser) -> None:
    add_scan_arguments(parser)
    parser.add_argument(
        "mask", type=long_path, metavar="MASK", help="NIfTI, NRRD, SEG, RTSTRUCT, or a folder of NIfTI masks"
    )
    add_label_arguments(parser)
    parser.add_argument("--reviewed-by", metavar="NAME", help="accept the mask in this person's name")


def run(arguments: Namespace) -> int:
    from liverflow.readers import read_ahead

    scan = read_ahead(arguments.scan)
    from liverflow.pipeline.folders import measure_to_folder, scan_for
    from liverflow.pipeline.supplied import run_supplied

    options = replace(options_from(arguments), **label_choices(arguments), reviewed_by=arguments.reviewed_by)
    directory = None if wants_mask_only(arguments) else arguments.output
    with progress_bar("Reading headers") as progress:
        scan = scan_for(scan, arguments.mask, options.series, directory, progress)
    if directory is None:
        return save_and_print_mask(run_supplied(scan, arguments.mask, options), arguments)
    result = measure_to_folder(scan, arguments.mask, arguments.output, options)
    return print_outcome(result, arguments)
