"""Requests to the app, as its page makes them."""

import json
import time
from urllib.parse import urlencode

from tests.review.client import Client


class AppClient(Client):
    def ask(self, path, expect=200, **sent):
        response = self.raw("POST", f"/{path}", json.dumps(sent))
        assert response.status == expect, response.content
        return json.loads(response.content)

    def put(self, drop, name, content):
        return self.raw("PUT", f"/file?{urlencode({'drop': drop, 'name': name})}", content)

    def drop(self, files):
        drop = self.ask("begin_drop", files=len(files), bytes=sum(map(len, files.values())))
        assert all(self.put(drop, *each).status == 204 for each in files.items())
        self.ask("finish_drop", drop=drop)
        return self.settled()

    def settled(self):
        """The entries by name, once the run has ended."""
        deadline = time.monotonic() + 300
        while (status := self.ask("status"))["isBusy"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert not status["failure"], status["failure"]
        return {entry["name"]: entry for entry in self.queue()}

    def about(self, entry, path, expect=200, **sent):
        return self.ask(path, expect, id=entry["id"], name=entry["name"], hasResult=bool(entry["id"]), **sent)
