"""One test for each guard, against our own server."""

import json
import shutil

import pytest

from liverflow.review.guard import MOST_BODY_BYTES

PATHS = ["open", "greys", "surfaces", "prepare", "preview", "edit", "step", "save", "verdict"]


@pytest.fixture
def client(add_scan, batch, out, serve):
    add_scan("a.nii.gz")
    batch()
    return serve(out)


def test_it_listens_on_loopback_with_a_token_of_its_own(client, serve, out):
    assert client.server.listener.getsockname()[0] == "127.0.0.1"
    assert client.server.address() == f"http://127.0.0.1:{client.port}/?token={client.token}"
    assert len(client.token) >= 32 and serve(out).token != client.token


def test_nothing_is_served_without_the_token(client):
    requests = [("GET", "/"), ("GET", "/queue"), ("GET", "/other"), *(("POST", f"/{path}") for path in PATHS)]
    for method, path in requests:
        for query in ("", "?token=", f"?token={client.token[:-1]}", "?token=%C3%A9%FF"):
            assert client.raw(method, path + query, headers={}).status == 403
        assert client.raw(method, path, headers={"Authorization": "Bearer "}).status == 403
    assert client.raw("GET", f"/?token={client.token}", headers={}).status == 200


def test_the_browsers_ticket_works_once(client):
    first, second = (client.raw("GET", f"/?token={client.server.ticket}", headers={}) for _ in range(2))
    assert (first.status, first.headers["Location"], second.status) == (303, f"/?token={client.token}", 403)


def test_only_this_machines_names_are_taken_as_host(client):
    def status(host):
        return client.raw("GET", f"/queue?token={client.token}", headers={"Host": host}).status

    assert {
        status(host) for host in ("rebound.test", "localhost.test", "127.0.0.1.test:80", "a@localhost", "")
    } == {403}
    assert {status(host) for host in ("localhost:9000", "127.0.0.1", "[::1]:9000")} == {
        200
    }  # as through a tunnel


def test_another_origin_is_refused(client):
    def status(origin):
        return client.raw("GET", f"/queue?token={client.token}", None, {"Origin": origin}).status

    own = f"http://127.0.0.1:{client.port}"
    assert {status(origin) for origin in ("http://site.test", "null", "http://127.0.0.1:1", own + "0")} == {
        403
    }
    assert status(own) == 200


def test_a_large_request_is_refused_before_it_is_read(client):
    for header in ({"Content-Length": str(MOST_BODY_BYTES + 1)}, {"Transfer-Encoding": "chunked"}):
        assert client.raw("POST", f"/edit?token={client.token}", headers=header).status == 413


def test_no_file_and_no_other_folder_can_be_asked_for(client, out, tmp_path):
    name = client.queue()[0]["id"]
    shutil.copytree(out / name, tmp_path / "other")
    for path in (
        "/results.csv",
        f"/{name}/result.json",
        "/../other/result.json",
        "/%2e%2e/other/result.json",
    ):
        assert client.raw("GET", path).status == 404
    for other in ("../other", str(tmp_path / "other"), f"{name}/../../other", ".", ""):
        client.post("open", 404, id=other)
    shutil.rmtree(out / name)
    (out / name).symlink_to(tmp_path / "other")
    assert "outside" in client.post("open", 404, id=name)["error"]


def test_answers_are_not_cached_framed_or_referred_to(client):
    response = client.raw("GET", "/")
    assert (response.headers["Cache-Control"], response.headers["Referrer-Policy"]) == (
        "no-store",
        "no-referrer",
    )
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    assert b"default-src 'none'" in response.content and b"//" not in response.content.split(b"<script")[0]
    assert "Set-Cookie" not in response.headers


def test_a_malformed_request_gets_one_line_and_changes_nothing(client):
    client.open("a.nii.gz")
    revision = client.state["revision"]
    good = {"tool": "brush", "target": "liver", "adds": True, "points": [[1, 1, 1]], "radiusMm": 5}
    for fault in [
        {"tool": "saw"},
        {"tool": "water", "points": [[-3, 0, 0]]},
        {"tool": "boundary"},
        {"target": "../x"},
        {"target": []},
        {"adds": 2},
        {"axis": 3},
        {"radiusMm": 1e9},
        {"slices": "1"},
        {"revision": None},
        *(
            {"points": points}
            for points in (
                [],
                [[1]],
                [[1, 2]],
                [1, 2, 3],
                [[1e9, 0, 0]],
                [[float("nan")] * 3],
                [[1] * 3] * 4001,
            )
        ),
    ]:
        assert client.post("edit", 400, **good | fault)["error"], fault
    client.post("step", 400, step="__init__")
    client.post("verdict", 400, verdict="fine")
    client.post("verdict", 400, verdict="accepted", note="x" * 2001)
    for body in ("", "[1]", "{", "[" * 100_000, json.dumps({"id": 1})):
        assert client.raw("POST", "/open", body).status == 400
    assert client.open("a.nii.gz")["state"]["revision"] == revision
