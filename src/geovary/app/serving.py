"""Listening on 127.0.0.1, and answering only the pages that the app itself served."""

import os
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from geovary.errors import GeovaryError

HOST = "127.0.0.1"
_POLICY = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'"


class LocalOnly:
    """Any web page can make a browser call 127.0.0.1, but it cannot forge the Host and Origin headers."""

    def __init__(self, app: Any, port: int) -> None:
        self.app = app
        self.hosts = {f"{name}:{port}".removesuffix(":80").encode() for name in (HOST, "localhost")}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_with_policy(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"content-security-policy", _POLICY)]
            await send(message)

        if scope["type"] == "lifespan" or self._allows(dict(scope["headers"])):
            await self.app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": []})
            await send({"type": "http.response.body", "body": b"Open the address that geovary printed."})

    def _allows(self, headers: dict[bytes, bytes]) -> bool:
        host = headers.get(b"host", b"")
        return host in self.hosts and headers.get(b"origin") in (None, b"http://" + host)


def serve(
    port: int = 0,
    open_browser: bool = True,
    announce: Callable[[str], None] = print,
    folder: str | None = None,
) -> None:
    """Runs until Ctrl-C. Port 0 takes any free one. `folder` holds the users' files."""
    import matplotlib
    import uvicorn
    from shiny import App

    from geovary.app.page import page
    from geovary.app.workspace import Workspace, close_all

    matplotlib.use("agg")
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise GeovaryError(
            f"Cannot listen on port {port}: {reason}. Leave out --port, or give another."
        ) from error
    port = listener.getsockname()[1]
    app = LocalOnly(
        App(page(), lambda input, output, session: Workspace(input, session, folder).connect()), port
    )
    # No pings: reading a large file keeps the server too busy to answer them.
    config = uvicorn.Config(app, log_level="warning", ws_ping_interval=None, timeout_graceful_shutdown=1)
    address = f"http://{HOST}:{port}/"
    announce(address)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        close_all()
