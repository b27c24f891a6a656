"""Answering each request in the user's language."""

import re

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from geovary.app.advice import in_app
from geovary.translation import LANGUAGES


class InUsersLanguage:
    """The switch on the page sets a cookie. Without one, the browser's own list of languages decides."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        # A browser lists its languages with the most wanted first, as in "zh-CN,zh;q=0.9,en;q=0.8".
        listed = re.findall(r"(?:^|,)\s*([a-z]+)", request.headers.get("accept-language", "").lower())
        wanted = [request.cookies.get("geovary-language", ""), *listed, "en"]
        with in_app(next(code for code in wanted if code in LANGUAGES)):
            await self.app(scope, receive, send)
