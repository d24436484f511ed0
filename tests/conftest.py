"""Fixtures that tests in several folders share."""

import builtins
import shutil
import threading
import warnings
from pathlib import Path

import pytest

_CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def _deprecations_are_errors(pytestconfig):
    """Apply pyproject.toml's filters last, so that they hold in a test that ignores warnings."""
    for entry in pytestconfig.getini("filterwarnings"):
        action, message, category = entry.split(":")
        warnings.filterwarnings(action, message, getattr(builtins, category))


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright runs an event loop, so it ends with the module that used it."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    executable = next(filter(None, map(shutil.which, _CHROMIUM_NAMES)), None)
    if executable is None:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=executable, args=_CHROMIUM_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """`open_page(path, width=1280, height=800)` gives a Playwright page that shows a local file.

    The test fails if the page logs an error, throws, opens a dialog or asks for any other resource.
    """
    faults, pages = [], []

    def open_file(path, width=1280, height=800):
        address = Path(path).resolve().as_uri()
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
        pages.append(page)

        def on_request(request):
            if request.url != address and not request.url.startswith(("data:", "blob:")):
                faults.append(f"request for {request.url}")

        def on_console(message):
            if message.type == "error":
                faults.append(f"console error: {message.text}")

        def on_dialog(dialog):
            faults.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        page.on("request", on_request)
        page.on("console", on_console)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: faults.append(f"uncaught: {error}"))
        page.goto(address)
        assert not faults
        return page

    yield open_file
    for page in pages:
        page.evaluate("0")  # a round trip, which delivers the events still on their way
        page.close()
    assert not faults


@pytest.fixture
def ctrl_c_after_one_network(monkeypatch):
    """A tabular fit is interrupted once a network is done, before any other has started."""
    from briskmlp._training.trainer import LearnerGroup

    train, first = LearnerGroup.train, threading.Lock()

    def interrupted(run, report):
        if not first.acquire(blocking=False):
            raise KeyboardInterrupt
        run._learners[0].engine.cancelled = None
        train(run, report)

    monkeypatch.setattr(LearnerGroup, "train", interrupted)
