"""`liverflow demo`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from liverflow.cli.common import add_json_argument, add_model_arguments
from liverflow.cli.outcome import print_outcome


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        default=Path("liverflow-demo"),
        help="the result folder (default: %(default)s)",
    )
    add_model_arguments(parser)
    add_json_argument(parser)


def run(arguments: Namespace) -> int:
    from liverflow.imaging.phantom import synthetic_abdomen
    from liverflow.pipeline import Options, Segmenter, segment_to_folder

    scan, liver = synthetic_abdomen()
    segmenter = Segmenter(method=arguments.method, model=arguments.model)
    return print_outcome(
        segment_to_folder(segmenter, scan, arguments.output, Options()),
        arguments,
        f"The synthetic liver holds {liver.sum() * scan.voxel_ml:.0f} mL. A phantom proves no accuracy.",
        f"Open {arguments.output / 'report.html'} to see the result.",
    )
