"""Doing independent work side by side. It pays where the work is numpy's or another library's."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_Other = TypeVar("_Other")


def in_parallel(work: Callable[[_Item], _Answer], items: Sequence[_Item], threads: int) -> list[_Answer]:
    if min(threads, len(items)) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def both(first: Callable[[], _Answer], second: Callable[[], _Other], threads: int) -> tuple[_Answer, _Other]:
    if threads < 2:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(second)
        return first(), later.result()


def meanwhile(work: Callable[[], _Answer], threads: int) -> Callable[[], _Answer]:
    """Start `work`, which must write nothing. What is returned waits for its answer or its error."""
    if threads < 2:
        return cache(work)
    pool = ThreadPoolExecutor(1)
    later = pool.submit(work)
    pool.shutdown(wait=False)
    return later.result
