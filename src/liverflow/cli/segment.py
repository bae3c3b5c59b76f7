"""`liverflow segment`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from liverflow.cli.common import add_model_arguments, add_output_arguments, announce


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scan", type=Path, metavar="SCAN", help="an image file, or a DICOM folder or zip")
    parser.add_argument("--series", metavar="ID", help="the stack to take; `liverflow inspect` lists them")
    add_output_arguments(parser)
    add_model_arguments(parser)


def run(arguments: Namespace) -> int:
    from liverflow.pipeline import Options, Segmenter, segment_to_folder

    options = Options(formats=arguments.formats, series=arguments.series, identify=arguments.identify)
    segmenter = Segmenter(method=arguments.method, model=arguments.model)
    return announce(segment_to_folder(segmenter, arguments.scan, arguments.output, options), arguments.output)
