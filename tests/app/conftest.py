"""The real app on a free port of this machine, over a new workspace."""

from contextlib import contextmanager
from threading import Thread

import pytest

from liverflow.app.runner import WarmRunner
from liverflow.app.serving import app_engine
from liverflow.app.workspace_folder import WorkspaceFolder
from liverflow.review.server import Server
from tests.app.client import AppClient
from tests.batches import phantoms  # noqa: F401
from tests.review.pages import browser  # noqa: F401


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    return tmp_path / "work space"


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares a test the start of a worker."""
    monkeypatch.setattr("liverflow.app.runner.run_on_worker", lambda _, task: task(1))
    monkeypatch.setattr(WarmRunner, "warm_up", lambda *_: None)


@pytest.fixture
def start_app(workspace):
    @contextmanager
    def start():
        folder = WorkspaceFolder.opened(workspace)
        server = Server.of(workspace, 0)
        with app_engine(server, folder, reviewer="Dr Who") as engine:
            thread = Thread(target=engine.run, args=[[server.listener]])
            thread.start()
            client = AppClient(server.port, server.token)
            client.server, client.thread = server, thread
            try:
                yield client
            finally:
                engine.should_exit = True
                thread.join()

    return start


@pytest.fixture
def app(in_this_process, start_app):
    with start_app() as client:
        yield client


@pytest.fixture
def scans(phantoms):  # noqa: F811
    return [path.read_bytes() for path in phantoms]
