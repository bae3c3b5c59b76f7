"""Listening on this machine alone. The address is known before anything slow is loaded."""

from __future__ import annotations

import secrets
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from liverflow.errors import InputError
from liverflow.review.open_tables import keeping_tables_current
from liverflow.store.collection import Collection

if TYPE_CHECKING:
    import uvicorn
    from starlette.types import ASGIApp

HOST = "127.0.0.1"


def _secret() -> str:
    return secrets.token_urlsafe(24)


def address_of(port: int, token: str) -> str:
    return f"http://{HOST}:{port}/?token={token}"


@dataclass(frozen=True)
class Server:
    collection: Collection
    listener: socket.socket
    token: str = field(default_factory=_secret)
    ticket: str = field(default_factory=_secret)

    @classmethod
    def of(cls, directory: Path, port: int) -> Server:
        """Port 0 takes a free one. Connections wait until `run`."""
        collection = Collection(directory)
        collection.check()
        try:
            return cls(collection, socket.create_server((HOST, port)))
        except (OSError, OverflowError) as error:
            cause = "it is in use, or not allowed" if isinstance(error, OSError) else "there is none"
            raise InputError(f"cannot listen on port {port}: {cause}; choose another with --port") from error

    @property
    def port(self) -> int:
        return int(self.listener.getsockname()[1])

    def address(self, *, once: bool = False) -> str:
        return address_of(self.port, self.ticket if once else self.token)

    def guarding(self, application: ASGIApp, *, upload_path: str | None = None) -> uvicorn.Server:
        import uvicorn

        from liverflow.review.guard import Guard

        guarded = Guard(application, self.token, self.ticket, upload_path)
        # No access log: it would hold the token.
        config = uvicorn.Config(
            guarded,
            log_level="error",
            use_colors=False,  # it would ask the console, and a desktop shortcut gives none
            lifespan="off",
            ws="none",
            proxy_headers=False,
            # Windows' default loop stops listening for good when a browser drops a connection too early.
            loop="asyncio:SelectorEventLoop",
        )
        return uvicorn.Server(config)

    @contextmanager
    def engine(self, *, reviewer: str, scans: Path | None = None) -> Iterator[uvicorn.Server]:
        from liverflow.review.reviewed_folder import ReviewedFolder
        from liverflow.review.routes import application

        with (
            keeping_tables_current(self.collection),
            closing(ReviewedFolder(self.collection, reviewer=reviewer, scans=scans)) as reviewed,
        ):
            yield self.guarding(application(reviewed))

    def run(self, *, reviewer: str, scans: Path | None) -> None:
        """Until Ctrl-C or SIGTERM. A save in progress is finished first."""
        with self.engine(reviewer=reviewer, scans=scans) as engine:
            engine.run([self.listener])
