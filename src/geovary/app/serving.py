"""Listening on 127.0.0.1, and answering only the pages that the app itself served."""

import os
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from geovary.app.storage.home import HOST, Home
from geovary.errors import GeovaryError

_POLICY = b"default-src 'self'; img-src 'self' data:; frame-ancestors 'self'"


class LocalOnly:
    """Refuses requests from other sites. A page can call 127.0.0.1, but cannot forge the Host and Origin headers."""

    def __init__(self, app: Any, port: int) -> None:
        self.app = app
        self.hosts = {f"{name}:{port}".removesuffix(":80").encode() for name in (HOST, "localhost")}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_with_policy(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *{b"content-security-policy": _POLICY, **dict(message["headers"])}.items()
                ]
            await send(message)

        if self._allows(dict(scope["headers"])):
            await self.app(scope, receive, send_with_policy)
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
    """Serves the app on this computer until Ctrl-C.

    port: 0 takes the one that it had last time if that is free, and otherwise any.
    folder: where the work is kept. The default is in the user's own folder for the data of programs.
    """
    home = Home.open(folder)
    import matplotlib
    import uvicorn

    matplotlib.use("agg")
    from geovary.app.routes import application
    from geovary.app.storage.project import Project
    from geovary.app.workspace import Workspace

    listener = _listen(port, home.port)
    home.claim(listener.getsockname()[1])
    workspace = Workspace(Project(home.folder))
    app = LocalOnly(application(workspace, home.key), home.port)
    config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1)
    announce(home.address)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(home.address,), daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
    finally:
        workspace.close()


def _listen(port: int, last: int) -> socket.socket:
    if not port:
        with suppress(OSError):
            return socket.create_server((HOST, last))
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise GeovaryError(
            f"Cannot listen on port {port}: {reason}. Leave out --port, or give another."
        ) from error
