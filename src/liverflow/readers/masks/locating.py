"""Which series of a study a mask was drawn on."""

from collections.abc import Sequence
from contextlib import suppress

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.readers.exam import ALL, series_asked
from liverflow.readers.masks.reading import read_mask, series_drawn_on
from liverflow.readers.stack import Stack, choose


def scan_under(mask: object, stacks: Sequence[Stack]) -> Volume | None:
    """The best of the series on whose voxels the mask lies."""
    for stack in stacks:
        with suppress(InputError):
            read_mask(mask, scan := stack.load())
            return scan
    return None


def scan_for_mask(mask: object, stacks: Sequence[Stack], series: str | None) -> Volume:
    """The series that the user names; or else the one that the mask was drawn on; or else the best."""
    if series := series or series_drawn_on(mask, stacks):
        return choose(stacks, series).load()
    usable = series_asked(stacks, ALL)
    return (scan_under(mask, usable) if len(usable) > 1 else None) or usable[0].load()
