import pytest
from support.browser import browser, page  # noqa: F401


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One for all the tests, since starting it and its worker costs more than most of them."""
    pytest.importorskip("starlette")
    from support.app import Server

    running = Server(tmp_path_factory.mktemp("app"))
    yield running
    running.stop()


@pytest.fixture
def user(server, page, tmp_path, monkeypatch):  # noqa: F811
    """On the first screen of an empty project."""
    from support.app import User

    monkeypatch.chdir(tmp_path)
    assert page.request.post(f"{server.address}do/clear").ok
    page.goto(server.address)
    yield User(page)
    server.require_no_fault()
