"""Requests to a server of our own."""

import http.client
import json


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
