"""`segment`, `batch`, `review` and `app`, as commands on Windows."""

import csv
import io
import json
import os
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from pydicom.uid import JPEGLSLossless

from liverflow.cli import main
from liverflow.imaging.phantom import synthetic_abdomen
from liverflow.store.collection import Collection
from liverflow.system.files import patiently
from liverflow.system.paths import long_path
from testbed.dicom_builder import classic_series, save
from tests.app.client import AppClient

LIVERFLOW = [sys.executable, "-m", "liverflow"]
LONGEST_WAIT_S = 300


def run(*words):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": LONGEST_WAIT_S}
    return subprocess.run([*LIVERFLOW, *words], input="", check=False, **options)


def write_study(folder, seed, *, is_compressed=False):
    """Returns the liver's true volume."""
    scan, liver = synthetic_abdomen(seed=seed, spacing_mm=(4, 4, 9))
    images = classic_series(scan.array.astype(np.uint16), scan.affine, PatientID=f"P{seed}")
    for image in images if is_compressed else ():
        image.compress(JPEGLSLossless)
    save(images, long_path(folder))
    return liver.sum() * scan.voxel_ml


def column(table, name):
    with table.open(encoding="utf-8-sig") as file:
        return [row[name] for row in csv.DictReader(file)]


def wait_until(condition):
    deadline = time.monotonic() + LONGEST_WAIT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def client_of(address):
    parts = urlsplit(address.strip())
    return AppClient(parts.port, parse_qs(parts.query)["token"][0])


@contextmanager
def review_of(folder):
    command = [*LIVERFLOW, "review", folder, "--no-browser"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield client_of(server.stdout.readline())
        finally:
            server.kill()


def test_segment_reads_and_writes_past_the_limit_on_paths(deep):
    true_ml = write_study(deep / "study", 0, is_compressed=True)
    done = run("segment", deep / "study", "-o", deep / "result", "--format", "nifti,report,seg")
    assert (done.returncode, done.stderr) == (0, "") and f"saved in {deep / 'result'}" in done.stdout
    record = json.loads(long_path(deep / "result/result.json").read_bytes())
    assert record["volume_ml"] == pytest.approx(true_ml, rel=0.1)
    assert all(long_path(deep / "result" / name).stat().st_size for name in record["files"])


def test_batch_and_review_lose_nothing_while_the_table_is_open(deep, tmp_path):
    out = tmp_path / ".." / tmp_path.name / "out"
    words, table = ["batch", tmp_path / "Müller 肝臓", "-o", out, "--format", "nifti"], out / "results.csv"
    write_study(deep / "a", 0)
    assert run(*words).returncode == 0
    write_study(deep / "b", 1)
    with table.open("rb"):  # as with Excel, nobody can now replace it
        done = run(*words)
        assert done.returncode == 2 and done.stdout.startswith("2 ok"), done.stderr
        assert done.stderr.startswith(f"liverflow: {table.resolve()}: is open in another program")
        assert len(done.stderr.splitlines()) == len(column(table, "status")) == 1
        assert len(set(column(out / "results-long.csv", "folder"))) == 2
    with review_of(out) as review:
        with table.open("rb"):
            assert review.raw("GET", "/").status == 200
            review.open(review.queue()[0]["name"])
            before_ml = review.ml()
            review.erase()
            review.post("verdict", verdict="accepted", note="")
            assert review.ml() < before_ml and "results.csv is open" in review.state["tableWarning"]
        wait_until(lambda: not Collection(out).outdated())
    assert sorted(column(table, "verdict")) == ["", "accepted"]


@pytest.fixture
def shortcut(tmp_path, monkeypatch):
    """To a workspace in `tmp_path`. The browser only notes each address that it is given."""
    monkeypatch.setattr("liverflow.app.shortcut.user_desktop_path", lambda: tmp_path / "Desktop")
    (tmp_path / "browser.bat").write_text('@echo %* > "%~dp0address"\n@ren "%~dp0address" opened.txt\n')
    monkeypatch.setenv("BROWSER", str(tmp_path / "browser.bat"))
    words = ["app", str(tmp_path / "Leber & 肝臓"), "--shortcut"]
    assert main(words) == main(words) == 0
    return tmp_path / "Desktop/liverflow.lnk"


def test_the_app_starts_from_its_shortcut_once_and_takes_drops(shortcut, tmp_path):
    workspace = long_path(tmp_path / "Leber & 肝臓")
    app = page_opened_by(shortcut, tmp_path / "opened.txt")
    try:
        again = page_opened_by(shortcut, tmp_path / "opened.txt")
        assert (again.port, again.token) == (app.port, app.token)
        check_names_are_refused(app)
        check_drops_come_and_go(app, workspace, tmp_path)
    finally:
        app.ask("quit")


def page_opened_by(shortcut, browsers_note):
    browsers_note.unlink(missing_ok=True)
    os.startfile(shortcut)
    wait_until(browsers_note.exists)
    first_visit = client_of(patiently(browsers_note.read_text).replace('"', ""))
    page = first_visit.raw("GET", "/").getheader("Location")
    return client_of(f"http://127.0.0.1:{first_visit.port}{page}")


def check_names_are_refused(app):
    drop = app.ask("begin_drop", files=9, bytes=9)
    assert app.put(drop, "Anna/x", b"1").status == 204
    for name in ("CON", "a/nul.dcm", "x.", "a /x", "x:stream", "C:x", "..\\x", "Anna/X", "ANNA/y"):
        assert app.put(drop, name, b"1").status == 400, name
    app.ask("cancel_drop", drop=drop)


def check_drops_come_and_go(app, workspace, tmp_path):
    for seed in range(2):
        write_study(tmp_path / str(seed), seed)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in (tmp_path / "0").iterdir():
            archive.write(path, f"CON/aux./{path.name}")
    app.drop({"study.zip": packed.getvalue()})
    folders = "/".join(["1.2.840" * 9] * 4)
    entries = app.drop({f"{folders}/{path.name}": path.read_bytes() for path in (tmp_path / "1").iterdir()})
    assert [entry["status"] for entry in entries.values()] == ["ok", "ok"]
    app.open("study.zip")
    for entry in (entries.pop("study.zip"), *entries.values()):
        app.about(entry, "remove")
        app.settled()
    assert not app.queue() and not list((workspace / "scans").iterdir())
