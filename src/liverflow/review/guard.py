"""What every request must pass before the server looks at it."""

from __future__ import annotations

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 256_000
TICKET_PATH = "/ticket"
# Any port, as an SSH tunnel may end at another. A name that merely resolves to this machine is refused.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is no cookie, since a browser would send that to every other port of this machine.

    A `ticket` leads to the page once. It is for the browser's command line, which other users can read.
    Whoever has the token may ask for a new one. Only a file sent to `upload_path` may be large.
    """

    def __init__(
        self, app: ASGIApp, token: str, ticket: str | None = None, upload_path: str | None = None
    ) -> None:
        self._app, self._token, self._ticket, self._upload_path = app, token, ticket, upload_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._instead(HTTPConnection(scope)) or self._app)(scope, receive, send_privately)

    def _instead(self, request: HTTPConnection) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("Only 127.0.0.1 and localhost are served.", 403)
        if headers.get("origin", f"http://{host}").lower() != f"http://{host}".lower():
            return PlainTextResponse("Requests from other sites are refused.", 403)
        token = headers.get("authorization", "").removeprefix("Bearer ") or request.query_params.get(
            "token", ""
        )
        if self._ticket and _same(token, self._ticket):
            self._ticket = None
            return RedirectResponse(f"/?token={self._token}", 303)
        if not _same(token, self._token):
            return PlainTextResponse("Open the whole address that liverflow printed.", 403)
        if request.scope["path"] == TICKET_PATH:
            self._ticket = secrets.token_urlsafe(24)
            return PlainTextResponse(self._ticket)
        is_large = int(headers.get("content-length", 0)) > MOST_BODY_BYTES
        if "transfer-encoding" in headers or (is_large and request.scope["path"] != self._upload_path):
            return PlainTextResponse(f"A request states its length, of at most {MOST_BODY_BYTES} bytes.", 413)
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
