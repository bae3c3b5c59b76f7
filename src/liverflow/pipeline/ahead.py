"""What a command gets ready on another core while the network runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from liverflow.cores import meanwhile
from liverflow.imports import is_command
from liverflow.pipeline.options import Options
from liverflow.store.identity import identity_of
from liverflow.structures import finder_of
from liverflow.volume import Volume
from liverflow.writers.formats import FORMATS


@contextmanager
def working_ahead(scan: Volume, options: Options) -> Iterator[None]:
    """Two threads can deadlock over a package's import, so the block must import none that writers need."""
    finders = [finder for group in options.structures if (finder := finder_of(group))]
    writers = [f"liverflow.writers.{FORMATS[name].writer}" for name in options.formats]
    modules = [name.partition(":")[0] for name in (*finders, *writers)]
    if not is_command() or all(name in sys.modules for name in modules):
        yield
        return

    def prepare() -> None:
        identity_of(scan)
        for name in modules:
            import_module(name)

    wait = meanwhile(prepare)
    yield
    wait()
