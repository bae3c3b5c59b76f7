"""`liverflow app` as a command."""

import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from liverflow.app.serving import ServerLock
from liverflow.cli.program import main
from tests.review.client import Client


def test_a_second_start_finds_the_first_and_quit_ends_it(workspace, capsys):
    words = ["app", str(workspace), "--no-browser"]
    with subprocess.Popen(
        [sys.executable, "-m", "liverflow", *words], stdout=subprocess.PIPE, text=True
    ) as first:
        try:
            address = first.stdout.readline()
            assert main(words) == 0 and capsys.readouterr().out == address
            once = urlsplit(ServerLock(workspace).holders_addresses()[1])
            client = Client(once.port, parse_qs(urlsplit(address.strip()).query)["token"][0])
            assert [client.raw("GET", f"/?{once.query}", headers={}).status for _ in range(2)] == [303, 403]
            client.raw("POST", "/quit", "{}")
            assert first.wait(120) == 0
        finally:
            first.kill()
    with ServerLock(workspace).taken() as was_free:
        assert was_free


@pytest.mark.skipif(sys.platform != "linux", reason="the desktop entry is Linux's")
def test_the_shortcut_names_the_workspace_and_replaces_only_itself(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("liverflow.app.shortcut.user_desktop_path", lambda: tmp_path / "Desktop")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    words, path = ["app", f"{workspace} 5% $a", "--shortcut"], tmp_path / "Desktop/liverflow.desktop"
    assert main(words) == main(words) == 0
    assert f'"app" "{workspace} 5%% \\\\$a"\n' in path.read_text() and path.stat().st_mode & 0o100
    assert (tmp_path / "share/applications/liverflow.desktop").read_text() == path.read_text()
    path.write_text("mine")
    assert main(words) == 2 and path.read_text() == "mine"
