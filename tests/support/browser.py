"""Real Chromium, with the network blocked. Use: `from support.browser import browser, page  # noqa: F401`.

Parametrize `page` indirectly to give its context other options, such as a phone's.
"""

from urllib.parse import urlsplit

import pytest
from support.programs import absent, program

# In milliseconds. Only a test that fails waits this long, so it can be enough for a machine under heavy load.
PATIENCE = 120_000


@pytest.fixture(scope="module")
def browser():
    """Skips where there is no Chromium, except in CI."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        absent("playwright")
    with sync_playwright() as playwright:
        chromium = program(
            "chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path
        )
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        launched = playwright.chromium.launch(executable_path=chromium, args=[offline])
        yield launched
        launched.close()


@pytest.fixture
def page(browser, request):
    """Fails the test if the page asks for anything beyond this machine, throws, or opens a dialog."""
    context = browser.new_context(
        **{"viewport": {"width": 1280, "height": 900}, **getattr(request, "param", {})}
    )
    context.set_default_timeout(PATIENCE)
    faults = []

    def beyond(url):
        return urlsplit(url).scheme not in ("file", "data", "blob") and urlsplit(url).hostname != "127.0.0.1"

    context.route(beyond, lambda route: (faults.append(route.request.url), route.abort()))
    opened = context.new_page()
    opened.on("pageerror", lambda error: faults.append(str(error)))
    opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield opened
    context.close()
    assert not faults
