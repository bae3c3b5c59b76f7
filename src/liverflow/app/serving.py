"""Serving a workspace, once: a second start finds the first."""

from __future__ import annotations

import http.client
import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from liverflow.app.background_batch import BackgroundBatch
from liverflow.app.memory import return_large_blocks
from liverflow.app.routes import UPLOAD_PATH, Requests
from liverflow.app.wording import for_the_app
from liverflow.app.workspace_folder import PRIVATE, WorkspaceFolder
from liverflow.errors import OutputError
from liverflow.review.guard import TICKET_PATH
from liverflow.review.open_tables import keeping_tables_current
from liverflow.review.reviewed_folder import ReviewedFolder
from liverflow.review.server import HOST, Server, address_of
from liverflow.system.files import digest, read_json, remove, write_atomically, writing

if TYPE_CHECKING:
    import uvicorn

_LONGEST_START_S = 120  # a virus scanner reads every library at the first start


@dataclass(frozen=True)
class ServerLock:
    """The right to serve a workspace. Its holder's token is in the user's state folder, never synced."""

    directory: Path

    @property
    def _note(self) -> Path:
        folder = user_state_path("liverflow", appauthor=False) / "apps"
        with writing(folder):
            folder.mkdir(PRIVATE, parents=True, exist_ok=True)
        return folder / f"{digest(str(self.directory.resolve()))}.json"

    @contextmanager
    def taken(self) -> Iterator[bool]:
        """Gives whether it was free. The system frees it however its holder ends."""
        lock = FileLock(self._note.with_suffix(".lock"), blocking=False)
        with suppress(Timeout):
            lock.acquire()
        if not lock.is_locked:
            yield False
            return
        try:
            remove(self._note)
            yield True
        finally:
            remove(self._note)
            lock.release()

    def announce(self, server: Server) -> None:
        write_atomically(self._note, json.dumps({"port": server.port, "token": server.token}).encode())

    def holders_addresses(self) -> tuple[str, str]:
        """The one to print, and one that works once, for the browser's command line."""
        deadline = time.monotonic() + _LONGEST_START_S
        while time.monotonic() < deadline:
            with suppress(KeyError, OSError, http.client.HTTPException):  # it may still be starting
                port, token = (read_json(self._note)[key] for key in ("port", "token"))
                with closing(http.client.HTTPConnection(HOST, port, timeout=_LONGEST_START_S)) as connection:
                    connection.request("POST", TICKET_PATH, headers={"Authorization": f"Bearer {token}"})
                    return address_of(port, token), address_of(port, connection.getresponse().read().decode())
            time.sleep(0.1)
        raise OutputError(f"{self.directory}: is open in another liverflow app, which does not answer")


@contextmanager
def app_engine(server: Server, workspace: WorkspaceFolder, *, reviewer: str) -> Iterator[uvicorn.Server]:
    return_large_blocks()
    with (
        keeping_tables_current(server.collection),
        closing(BackgroundBatch(workspace)) as batch,
        closing(
            ReviewedFolder(
                server.collection, reviewer=reviewer, is_batch_running=batch.is_busy, reword=for_the_app
            )
        ) as reviewed,
    ):

        def stop() -> None:
            engine.should_exit = True

        engine = server.guarding(Requests(batch, reviewed, stop).application(), upload_path=UPLOAD_PATH)
        yield engine
