"""What a brief command gets ready on another core while the network runs."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

from liverflow.anatomy.structures import finder_of
from liverflow.imaging.volume import Volume
from liverflow.pipeline.options import Options
from liverflow.store.identity import identity_of
from liverflow.system.cores import usable_cores
from liverflow.system.imports import NEEDED_LATER, is_brief
from liverflow.writers.formats import FORMATS


@contextmanager
def working_ahead(scan: Volume, options: Options) -> Iterator[None]:
    """Two threads can deadlock over a package's import, so the block must import none that writers need.

    A step that fails here fails again when the run comes to it.
    """
    if not is_brief() or usable_cores() == 1:
        yield
        return
    finders = [finder for group in options.structures if (finder := finder_of(group))]
    writers = [f"liverflow.writers.{FORMATS[name].writer}" for name in options.formats]
    pool = ThreadPoolExecutor(1)
    try:
        for name in (NEEDED_LATER, *finders, *writers, "filelock", "platformdirs"):
            pool.submit(_prepare, name)
        pool.submit(identity_of, scan)
        yield
        pool.shutdown()
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare(function: str) -> None:
    """Import the module of "module:function", and let it load what it needs for any scan."""
    if prepare := vars(import_module(function.partition(":")[0])).get("prepare"):
        prepare()
