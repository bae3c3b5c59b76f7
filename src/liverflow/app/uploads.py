"""Receiving files. A request may carry several one after another, as a DICOM series has many small ones."""

from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from liverflow.app.drops import Drops
from liverflow.errors import InputError
from liverflow.review.routes import text_in


class _Body:
    """A request's body, in parts of known sizes."""

    def __init__(self, request: Request) -> None:
        self._chunks, self._unread = request.stream(), memoryview(b"")

    async def part(self, size_bytes: int) -> AsyncIterator[memoryview]:
        while size_bytes:
            unread = self._unread or memoryview(await anext(self._chunks, b""))
            if not unread:
                return
            chunk, self._unread = unread[:size_bytes], unread[size_bytes:]
            size_bytes -= len(chunk)
            yield chunk


async def receive_files(drops: Drops, request: Request) -> Response:
    """The address gives the drop, and each file's `name` and `size`. A lone file needs no size."""
    drop_id, body = text_in(request.query_params, "drop"), _Body(request)
    try:
        for name, size_bytes in _files_in(request):
            with drops.file(drop_id, name, size_bytes) as file:
                async for chunk in body.part(size_bytes):
                    await run_in_threadpool(file.write, chunk)
    except ClientDisconnect:  # the user has cancelled, or closed the tab
        await run_in_threadpool(drops.cancel, drop_id)
    return Response(status_code=204)


def _files_in(request: Request) -> list[tuple[str, int]]:
    length = request.headers.get("content-length", "0")
    names, sizes = request.query_params.getlist("name"), request.query_params.getlist("size") or [length]
    are_numbers = all(size.isdecimal() and len(size) < 20 for size in sizes)
    if len(names) != len(sizes) or not are_numbers or sum(map(int, sizes)) != int(length):
        raise InputError("The request lacks its files' names or sizes.")
    return list(zip(names, map(int, sizes), strict=True))
