"""`liverflow batch`"""

from __future__ import annotations

import logging
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import TYPE_CHECKING

from liverflow.cli.common import (
    EXIT_CODES,
    add_json_argument,
    add_map_argument,
    add_model_arguments,
    add_output_arguments,
    add_pixel_argument,
    positive_integer,
    print_json,
    progress_bar,
)
from liverflow.cli.labels import add_label_arguments, label_choices
from liverflow.cli.resection import add_resection_arguments, resection_choices
from liverflow.errors import require_extra
from liverflow.system.paths import long_path, plain

if TYPE_CHECKING:
    from liverflow.cohort.runners import Runner

_FAILURES_SHOWN, _LEFT_OUT_SHOWN = 5, 3
_JSON_KEYS = ("input", "subject", "visit", "folder", "status", "volume_ml", "volume_interval_ml", "cause")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "root",
        type=long_path,
        metavar="ROOT",
        help="a folder to search for scans, a BIDS data set, or a CSV list",
    )
    add_output_arguments(parser)
    add_model_arguments(parser)
    add_map_argument(parser)
    add_pixel_argument(parser)
    add_json_argument(parser)
    add_resection_arguments(parser)
    add_label_arguments(parser)
    parser.add_argument(
        "--series", metavar="ID", help="the series to use in every scan, such as 5, or 5,7, or all"
    )
    parser.add_argument(
        "--fat-fraction",
        action="store_true",
        help="measure the signal fat fraction from each DICOM study's dual-echo or Dixon pair",
    )
    parser.add_argument(
        "--jobs",
        type=positive_integer,
        metavar="N",
        help="how many scans to work on at once (default: one for each core)",
    )
    parser.add_argument(
        "--redo",
        action="store_true",
        help="segment again the scans that were done with an earlier release's model",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


def _runner(arguments: Namespace) -> Runner:
    if arguments.scheduler is None:
        from liverflow.cohort.runners import LocalRunner

        return LocalRunner(arguments.jobs)
    require_extra("cluster", "distributed")
    from liverflow.cohort.cluster import ClusterRunner

    logging.getLogger("distributed.client").disabled = True  # it logs tracebacks for what we say in a line
    return ClusterRunner(arguments.scheduler, arguments.jobs)


def run(arguments: Namespace) -> int:
    from liverflow.cohort.batch import run_batch
    from liverflow.jobs.settings import JobSettings
    from liverflow.pipeline import Options
    from liverflow.readers.refusals import printable
    from liverflow.store.collection import Collection
    from liverflow.store.index import count_statuses, page_name
    from liverflow.store.rows import TABLE_NAME

    runner = _runner(arguments)
    options = Options(
        formats=arguments.formats,
        series=arguments.series,
        identify=arguments.identify,
        structures=arguments.structures,
        **resection_choices(arguments),
        **label_choices(arguments),
        fat_fraction=arguments.fat_fraction,
        maps=arguments.maps,
        pixel_mm=arguments.pixel_mm,
    )
    settings = JobSettings.checked(
        method=arguments.method, model=arguments.model, options=options, redo=arguments.redo
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how SLURM ends a job
    try:
        batch = run_batch(
            arguments.root,
            arguments.output,
            settings,
            runner,
            progress=progress_bar,
        )
    except KeyboardInterrupt:
        print("stopped; the same command continues from here", file=sys.stderr)
        raise

    counts = count_statuses(batch.rows)
    print(", ".join(f"{number} {status}" for status, number in counts.items()), end="")
    print(f" ({batch.reused} from an earlier run)" if batch.reused else "")
    for row in [row for row in batch.rows if row.cause][:_FAILURES_SHOWN]:
        print(f"  {printable(row.input)}: {row.cause}")
    for reason, number in Counter(row.cause for row in batch.left_out).items():
        names = [printable(row.input) for row in batch.left_out if row.cause == reason][:_LEFT_OUT_SHOWN]
        more = f" and {number - len(names)} more" if number > len(names) else ""
        print(f"left out ({reason}): {', '.join(names)}{more}")
    if older := sum(
        row.mask == "automatic" and not row.is_held and row.model_version != settings.model_version
        for row in batch.rows
    ):
        print(f"{older} are from an earlier model; --redo segments them again")
    for path in batch.set_aside:
        print(f"your edited file is now {plain(path)}")
    print(plain(f"see {arguments.output / TABLE_NAME} and {arguments.output / page_name(1)}"))
    if arguments.json:
        left_out = [row.input for row in batch.left_out]
        rows = [{key: getattr(row, key) for key in _JSON_KEYS} for row in batch.rows]
        print_json(
            arguments,
            {
                "counts": counts,
                "table": plain(arguments.output / TABLE_NAME),
                "scans": rows,
                "left_out": left_out,
            },
        )
    Collection(arguments.output).check_tables()
    return max(EXIT_CODES.get(status, EXIT_CODES["doubtful"]) for status in counts)
