"""`liverflow listen`"""

import logging
import os
import signal
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress

from liverflow.cli.common import add_map_argument, add_model_arguments, add_output_arguments
from liverflow.cli.resection import add_resection_arguments, resection_choices
from liverflow.errors import InputError, require_extra
from liverflow.writers.formats import check_formats


def _positive_number(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1e9:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number above 0")


def add_arguments(parser: ArgumentParser) -> None:
    add_output_arguments(parser)
    add_model_arguments(parser)
    add_resection_arguments(parser)
    add_map_argument(parser)
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="IP", help="the address to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--port", type=int, default=11112, help="the port to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--ae-title",
        default="LIVERFLOW",
        metavar="TITLE",
        help="the node's own AE title (default: %(default)s)",
    )
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="TITLE",
        help="an AE title that may send images; repeat it for more; needed if other computers can connect",
    )
    parser.add_argument(
        "--series", metavar="ID", help="the series to use in every study, such as 5,7, or all"
    )
    parser.add_argument("--send-to", metavar="TITLE@HOST:PORT", help="the PACS to which the results are sent")
    for name, default, metavar, purpose in (
        ("--quiet-seconds", 60, "S", "segment a study this long after its last image (default: 60)"),
        ("--retry-seconds", 10, "S", "the first wait after a failure; it then doubles (default: 10)"),
        ("--max-gb", 20, "GB", "the most that DIR may hold (default: 20)"),
        ("--keep-days", None, "DAYS", "delete a delivered study's images after this long (default: never)"),
    ):
        parser.add_argument(name, type=_positive_number, default=default, metavar=metavar, help=purpose)


def run(arguments: Namespace) -> int:
    require_extra("node", "pynetdicom")
    from liverflow.jobs.settings import JobSettings
    from liverflow.node.service import listen
    from liverflow.node.settings import Destination, Settings
    from liverflow.pipeline import Options
    from liverflow.readers.maps import names_a_stack

    settings = Settings(
        host="127.0.0.1" if arguments.host == "localhost" else arguments.host,
        port=arguments.port,
        title=arguments.ae_title,
        callers=tuple(arguments.allow),
        destination=None if arguments.send_to is None else Destination.parse(arguments.send_to),
        quiet_s=arguments.quiet_seconds,
        retry_s=arguments.retry_seconds,
        limit_bytes=round(arguments.max_gb * 1e9),
        keep_s=arguments.keep_days and arguments.keep_days * 86400,
    )
    if not all(map(names_a_stack, arguments.maps.values())):
        raise InputError("--map must name a series of each study: one file cannot belong to them all")
    options = Options(
        formats=(*check_formats(arguments.formats), "seg", "sr"),
        series=arguments.series,
        identify=arguments.identify,
        structures=arguments.structures,
        **resection_choices(arguments),
        maps=arguments.maps,
    )
    job_settings = JobSettings.checked(method=arguments.method, model=arguments.model, options=options)

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("liverflow.node")  # not the root: the DICOM libraries log what a header holds
    log.addHandler(handler)
    log.setLevel(logging.INFO)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listen(arguments.output, settings, job_settings) as port:
        print(f"{settings.title} is listening on {settings.host}:{port}; Ctrl-C stops it", flush=True)
        while True:
            time.sleep(3600)
    os._exit(0)  # an orderly exit would wait for pynetdicom to give up on a silent destination
