"""Doing independent work side by side. It pays where the work is numpy's or another library's.

Import what the work needs beforehand: two threads that import at once can deadlock.
"""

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
        offered = [pool.submit(work, item) for item in items[:-1]]
        own_answers = [work(items[-1])]
        while offered and offered[-1].cancel():  # no other thread has begun it
            offered.pop()
            own_answers.append(work(items[len(offered)]))
        return [future.result() for future in offered] + own_answers[::-1]
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(
    first: Callable[[], _Answer], second: Callable[[], _Other], threads: int
) -> tuple[_Answer, _Other]:
    """`first` runs on the caller's thread."""
    if threads < 2:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(second)
        return first(), future.result()


def in_background(work: Callable[[], _Answer], threads: int) -> Callable[[], _Answer]:
    """Start `work`, which must write nothing. What is returned waits for its answer or its error."""
    if threads < 2:
        return cache(work)
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result
