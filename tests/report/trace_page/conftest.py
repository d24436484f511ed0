from pathlib import Path

import pytest

from briskmlp._report.trace_page import trace_page
from tests.report.trace_page.helpers import PROBLEMS, redrawn, settled


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def tab(browser):
    """`tab(touch)` gives a page and what went wrong in it. A new one costs more than most tests."""
    tabs = {}

    def tab_for(touch):
        if touch not in tabs:
            page, faults = tabs[touch] = browser.new_page(offline=True, has_touch=touch), []
            page.add_init_script(path=Path(__file__).with_name("helpers.js"))
            page.on("pageerror", faults.append)
            page.on("console", faults.append)  # which hears of anything that it tries to fetch
        return tabs[touch]

    return tab_for


@pytest.fixture
def open_problem(tab):
    """Open a problem's page, or with None the page.html that is there.

    Motion is reduced, so a change of settings shows the end of the new run and does not play it.
    """
    opened = []

    def open_it(problem="xor", width=1280, height=800, touch=False, address="", **changes):
        if problem is not None:
            problem = PROBLEMS[problem] if isinstance(problem, str) else problem
            text = trace_page(problem, problem.settings.changed(**changes))
            Path("page.html").write_text(text, encoding="utf-8")
        page, faults = tab(touch)
        opened.append((page, faults))
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(
            reduced_motion="reduce", color_scheme="light", forced_colors="none", contrast="null"
        )
        # Without a new query, an address that differs only after the # would load nothing.
        page.goto(f"{Path('page.html').resolve().as_uri()}?{len(opened)}{address}")
        return redrawn(page)

    yield open_it
    for page, faults in opened:
        settled(page)
        found, faults[:] = faults[:], []
        assert not found
