"""The real server on a free port of this machine, over batches of small phantoms."""

import http.client
import json
from contextlib import ExitStack
from threading import Thread

import numpy as np
import pytest
from scipy import ndimage

from liverflow.review.server import Server
from tests.batches import add_scan, batch, out, phantoms, root, runner  # noqa: F401
from tests.review.pages import browser, cohort  # noqa: F401


class Client:
    """Asks as the page does, and keeps the revision of the result that it has open."""

    def __init__(self, port, token):
        self.port, self.token, self.state = port, token, None

    def raw(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        connection.request(
            method, path, body, {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        )
        response = connection.getresponse()
        response.content = response.read()
        connection.close()
        return response

    def queue(self):
        return json.loads(self.raw("GET", "/queue").content)

    def post(self, path, expect=200, **sent):
        if self.state:
            sent = {"id": self.state["entry"]["id"], "revision": self.state["revision"], **sent}
        response = self.raw("POST", f"/{path}", json.dumps(sent))
        assert response.status == expect, response.content
        answer = json.loads(response.content)
        self.state = answer.get("state", self.state)
        return answer

    def open(self, name, expect=200):
        answer = self.post(
            "open", expect, id=next(each["id"] for each in self.queue() if each["name"] == name)
        )
        self.focus = answer.get("scene", {}).get("focus")
        return answer

    def erase(self, expect=200, by=0):
        """A small correction, in the middle of the liver."""
        point = [self.focus[0] + by, *self.focus[1:]]
        return self.post(
            "edit", expect, tool="brush", target="liver", adds=False, axis=2, radiusMm=8, points=[point]
        )

    def ml(self, title="Liver"):
        return next((volume["ml"] for volume in self.state["volumes"] if volume["title"] == title), 0)


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(directory, **options):
            server = Server.of(directory, 0)
            engine = stack.enter_context(server.engine(reviewer="Dr Who", **options))
            thread = Thread(target=engine.run, args=[[server.listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, engine, "should_exit", True)
            client = Client(server.listener.getsockname()[1], server.token)
            client.server = server
            return client

        yield start


@pytest.fixture
def deepest():
    """The voxel of a mask that lies furthest inside it."""

    def find(mask, spacing_mm):
        return np.array(
            np.unravel_index(ndimage.distance_transform_edt(mask, spacing_mm).argmax(), mask.shape)
        )

    return find
