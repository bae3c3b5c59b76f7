"""Seeded odd names, cut streams and damaged zips. LIVERFLOW_MUTATIONS sets how many of each."""

import io
import os
import random
import re
import socket
import zipfile
from urllib.parse import quote_from_bytes

import numpy as np

from testbed.dicom_builder import write_series
from tests.mutations.changes import change_bytes, cut_short

SEEDS = range(int(os.environ.get("LIVERFLOW_MUTATIONS", "8")))
PIECES = [
    b"/",
    b"/",
    b"a",
    b"A",
    b"..",
    b".",
    b"\\",
    b"\0",
    b"\n",
    b" ",
    b"~",
    b"%2e",
    b"C:",
    b"CON",
    b"*",
    b"\xff",
]
PIECES += [
    b"\xed\xa0\x80",
    "é\u202e肝".encode(),
    b"n" * 250,
    b"._",
    b"__MACOSX",
    b"Thumbs.db",
    b"derivatives",
]
PIECES += [b"result.json", b".liverflow-batch.json", b"dataset_description.json", b"drop-1", b"history"]
ENDINGS = [b"", b".nii", b".nii.gz", b".zip", b".dcm", b".png", b".mhd", b".nhdr", b".json"]


def odd_name(chance):
    return b"".join(chance.choices(PIECES, k=chance.randint(0, 5))) + chance.choice(ENDINGS)


def check_and_clear(app, workspace):
    """Whatever has arrived has a row with a plain cause, and can be removed."""
    app.settled()
    while queue := app.queue():
        assert not re.match(r"[\w.]*(Error|error|Exception): ", queue[0]["cause"] or ""), queue[0]
        app.about(queue[0], "remove")
        app.settled()
        assert len(app.queue()) < len(queue)
    assert not list((workspace / "scans").iterdir())


def test_any_name_is_refused_or_stays_in_the_workspace(app, workspace, caplog):
    for seed in SEEDS:
        chance = random.Random(seed)
        names = [quote_from_bytes(odd_name(chance)) for _ in range(chance.randint(1, 3))]
        drop = app.ask("begin_drop", files=len(names), bytes=len(names))
        statuses = {app.raw("PUT", f"/file?drop={drop}&name={name}", b"1").status for name in names}
        assert statuses <= {204, 400, 507}, names
        app.ask("finish_drop" if statuses == {204} else "cancel_drop", drop=drop)
        check_and_clear(app, workspace)
    assert {path.name for path in workspace.parent.iterdir()} <= {workspace.name, ".state"}
    assert not list((workspace / ".liverflow-incoming").iterdir()) and not caplog.text


def test_a_name_with_no_room_for_its_sidecars_ending_holds_up_nothing(app, scans):
    (entry,) = app.drop({"n" * 248 + ".nii.gz": scans[0], "n" * 251 + ".png": b"1"}).values()
    assert entry["status"] == "ok"
    assert len(app.drop({"n" * 251 + ".nii": b"1"})) == 2


def test_a_stream_that_is_cut_anywhere_adds_no_scan(app, workspace, caplog):
    for seed in SEEDS:
        chance = random.Random(seed)
        drop = app.ask("begin_drop", files=1, bytes=1000)
        start = chance.choice([f"PUT /file?drop={drop}&name=a.nii", "POST /finish_drop"])
        head = f"{start} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {app.token}\r\n"
        request = f"{head}Content-Length: 1000\r\n\r\n".encode() + bytes(1000)
        with socket.create_connection(("127.0.0.1", app.port)) as connection:
            connection.sendall(request[: chance.randrange(chance.choice([250, len(request)]))])
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(1) == b""
        app.ask("finish_drop", 400, drop=drop)
    assert app.settled() == {} and not list((workspace / "scans").iterdir()) and not caplog.text


def test_a_damaged_zip_gives_a_row_with_its_cause(app, workspace, tmp_path_factory, caplog):
    folder = tmp_path_factory.mktemp("zip")
    write_series(folder / "series", np.arange(192, dtype=np.uint16).reshape(8, 8, 3), np.diag([2, 2, 5, 1]))
    for seed in SEEDS:
        chance, packed = random.Random(seed), io.BytesIO()
        with zipfile.ZipFile(
            packed, "w", chance.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
        ) as archive:
            for path in sorted((folder / "series").iterdir()):
                name = "z" + odd_name(chance).decode(errors="replace") + path.name
                archive.writestr(name, path.read_bytes())
            directory_start = packed.tell()
        # Its directory, at the end, is as likely to be hit as all its files.
        split = chance.choice([0, directory_start])
        (folder / "part").write_bytes(packed.getvalue()[split:])
        chance.choice([change_bytes, change_bytes, cut_short])(folder / "part", chance)
        assert app.drop({"a.zip": packed.getvalue()[:split] + (folder / "part").read_bytes() or b"P"})
        check_and_clear(app, workspace)
    assert not caplog.text
