"""Doing independent work side by side. It pays where the work is numpy's or another library's."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_Other = TypeVar("_Other")


def in_parallel(work: Callable[[_Item], _Answer], items: Sequence[_Item], threads: int) -> list[_Answer]:
    """The caller works too, from the last item back: each further thread keeps a heap of its own."""
    if min(threads, len(items)) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(threads - 1)
    try:
        later = [pool.submit(work, item) for item in items[:-1]]
        own = {len(later): work(items[-1])}
        own |= {n: work(items[n]) for n in reversed(range(len(later))) if later[n].cancel()}
        return [own[n] if n in own else later[n].result() for n in range(len(items))]
    finally:
        pool.shutdown(cancel_futures=True)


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
