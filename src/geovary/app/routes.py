"""What each address of the app does.

A page sends one action at a time, and then asks for its screen again. It holds no state of its own.
"""

import json
import re
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from geovary.app.rendering import DOWNLOADS, SCREENS, ScreenView
from geovary.app.request_language import InUsersLanguage
from geovary.app.screens import studies
from geovary.app.storage.fits import KeptFit, kept_fits
from geovary.app.workspace import Workspace
from geovary.errors import GeovaryError
from geovary.io.export.exports import REPORT
from geovary.translation import as_message, tr, translated

# A report may have come in someone else's project, so it runs apart from the app and can reach nothing.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)
_FRESH = {"cache-control": "no-store"}
_WITHOUT_KEY = tr(
    "geovary is running. To keep your work from this computer's other users, its address holds a key. "
    "Open the whole address that geovary printed in the terminal."
)


def application(workspace: Workspace, key: str) -> Starlette:
    def locked(answer: Callable[..., Response]) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            with workspace.lock:
                return answer(workspace, **request.path_params)

        return endpoint

    routes = [
        Route("/", lambda request: RedirectResponse("data")),
        Route("/status", lambda request: HTMLResponse(ScreenView(workspace).status(), headers=_FRESH)),
        Route("/do/{action}", _acting(workspace), methods=["POST"]),
        Route("/figure/{name}", locked(_figure)),
        Route("/project.zip", locked(_project_file)),
        Route("/fit/{number}/report", locked(_report)),
        Route("/fit/{number}/{name}", locked(_download)),
        Route("/study/{kind}/{name}", locked(_study_file)),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        Route("/{name}", locked(_screen)),
    ]
    return Starlette(
        routes=[
            Mount(f"/{key}", routes=routes),
            Route("/", lambda request: PlainTextResponse(translated(_WITHOUT_KEY))),
        ],
        middleware=[Middleware(InUsersLanguage)],
        exception_handlers={GeovaryError: _refusal, OSError: _refusal},
    )


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return PlainTextResponse(
            tr("The app's folder could not be used: {error}. Is the disk full?", error=error), 400
        )
    return PlainTextResponse(as_message(str(error)), 400)


def _require(known: object) -> None:
    if not known:
        raise HTTPException(404)


def _acting(workspace: Workspace) -> Callable[[Request], Awaitable[Response]]:
    def act(action: str, form: FormData) -> None:
        with workspace.lock:
            _action(workspace, action, form)()
            workspace.changed()

    async def endpoint(request: Request) -> Response:
        # Leaving out thousands of ids is one large choice.
        with suppress(ClientDisconnect):  # a page that closes while it sends has asked for nothing
            async with request.form(max_part_size=2**26) as form:
                await run_in_threadpool(act, request.path_params["action"], form)
        return Response(status_code=204)

    return endpoint


def _action(workspace: Workspace, action: str, form: FormData) -> Callable[[], None]:
    value = str(form.get("value", ""))
    files: Any = [
        (file.filename, file.file) for file in form.getlist("files") if isinstance(file, UploadFile)
    ]
    actions: dict[str, Callable[[], None]] = {
        "choose": lambda: workspace.choose({key: str(choice) for key, choice in json.loads(value).items()}),
        "demo": workspace.load_demo,
        "fit": workspace.fit,
        "cancel": workspace.cancel,
        "delete": lambda: workspace.delete_fit(value),
        "clear": workspace.clear,
    }
    if action in studies.KINDS:
        return lambda: workspace.study(action)
    if files:
        if action in ("table", "map", "grid"):
            return lambda: workspace.upload(action, files)
        actions = {
            "model": lambda: workspace.open_model(files),
            "project": lambda: workspace.open_project(files),
        }
    _require(action in actions)
    return actions[action]


def _screen(workspace: Workspace, name: str) -> Response:
    _require(name in SCREENS)
    return HTMLResponse(ScreenView(workspace).screen(name), headers=_FRESH)


def _figure(workspace: Workspace, name: str) -> Response:
    return Response(ScreenView(workspace).figure(name), media_type="image/png", headers=_FRESH)


def _fit(workspace: Workspace, number: str) -> KeptFit:
    fits = kept_fits(workspace.project)
    _require(number in fits)
    return fits[number]


def _report(workspace: Workspace, number: str) -> Response:
    headers = {**_FRESH, "content-security-policy": _REPORT_POLICY}
    return FileResponse(_fit(workspace, number).report, headers=headers)


def _download(workspace: Workspace, number: str, name: str) -> Response:
    fit = _fit(workspace, number)
    if name == "results.zip":
        return _zipped(workspace, fit.results, _file_name(fit.name, name))
    _require(name in DOWNLOADS and (fit.results / name).exists())
    return FileResponse(
        fit.report if name == REPORT else fit.results / name,
        filename=_file_name(fit.name, name),
        headers=_FRESH,
    )


def _study_file(workspace: Workspace, kind: str, name: str) -> Response:
    _require(kind in studies.KINDS and (name == "figure.png" or re.fullmatch(r"\w+\.csv", name)))
    every = studies.Studies(workspace.project)
    study = getattr(every, kind)
    path = study.figure if name == "figure.png" else study.folder / name
    _require(path.exists())
    words = dict.fromkeys([kind, Path(name).stem])
    given = name if kind == "comparison" else _file_name(every.fit.name, "-".join(words) + path.suffix)
    return FileResponse(path, filename=given, headers=_FRESH)


def _project_file(workspace: Workspace) -> Response:
    workspace.project.save()
    return _zipped(workspace, workspace.project.folder, "geovary-project.zip")


def _zipped(workspace: Workspace, folder: Path, name: str) -> Response:
    scratch = workspace.project.scratch()
    archive = shutil.make_archive(str(scratch / "archive"), "zip", folder)
    return FileResponse(
        archive, filename=name, headers=_FRESH, background=BackgroundTask(shutil.rmtree, scratch)
    )


def _file_name(fit_name: str, name: str) -> str:
    return "-".join([*re.findall(r"\w+", fit_name[:80]), name])
