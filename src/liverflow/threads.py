"""Doing independent work side by side. It pays where the work is numpy's or another library's."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item, _Answer = TypeVar("_Item"), TypeVar("_Answer")


def in_parallel(work: Callable[[_Item], _Answer], items: Sequence[_Item], threads: int) -> list[_Answer]:
    if min(threads, len(items)) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
