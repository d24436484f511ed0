"""What the trace page shows: its plots, and its layout on any screen, theme and size of text."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest

from briskmlp._cli.main import main
from briskmlp._workflow import trace_problem
from tests.report.accessibility import serious_findings
from tests.report.trace_page.helpers import (
    PENGUINS,
    PROBLEMS,
    choose,
    redrawn,
    settled,
    write_table,
)


def test_a_files_rows_keep_their_numbers_and_every_frame_fits(open_problem, monkeypatch):
    monkeypatch.setattr(trace_problem, "_MOST_ROWS", 24)
    flags = "--hidden 6,4 --solver adam --batch-size 8 --epochs 1 --steps 2"
    assert main([*write_table(), *flags.split()]) == 0
    page = open_problem(None)
    notes = page.inner_text("#notes")
    assert "10 of the 40 rows" in notes
    assert "24 of the 30 rows" in notes
    assert page.input_value("#update") == "2"
    for example in range(8):
        page.select_option("#example", index=example)
        row = re.search(r"row (\d+)", page.inner_text("#heading"))[1]
        assert float(page.locator(".result").first.inner_text()) == int(row) / 10

    page.click("[data-phase=loss]")
    names = page.locator("#network .name").all_text_contents()
    assert {"h₁(1)", "h₁(2)"} <= set(names)
    for width, height, notation in [
        (390, 844, "unit"),
        (390, 844, "matrix"),
        (1024, 768, "matrix"),
        (1920, 1080, "matrix"),
    ]:
        page.set_viewport_size({"width": width, "height": height})
        found = settled(page).evaluate("survey", notation)
        assert found["faults"] == [], (width, notation)
        assert found["least"] >= 11.9
        assert width == 390 or found["rows"] == [8]


def test_a_wide_network_is_shown_in_parts_and_trains_in_slices(open_problem):
    page = open_problem("xor", 390, 844, hidden=(300, 200), epochs=1)
    page.click("[data-notation=matrix]")
    page.click("#next")
    first = page.locator(".result tbody th").all_text_contents()
    page.get_by_role("button", name="more h").click()
    assert page.locator(".result tbody th").nth(1).text_content() == f"a{len(first)}(1)"
    # However long a run, its job gives way after a bounded number of examples.
    examples = page.evaluate(
        """() => {
          const settings = {...session.run.settings, output_activation: "softmax", solver: "lbfgs"};
          const run = new Run({problem: PROBLEMS.spiral, settings}), job = run.train();
          let count = 0;
          const forward = run.network.forward.bind(run.network);
          run.network.forward = (...given) => (count++, forward(...given));
          for (let turn = 0; turn < 100; turn++) job.next();
          return count;
        }"""
    )
    assert examples == 100 * math.ceil(100_000 / 61_703)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_picture_of_a_table_agrees_with_the_count(open_problem):
    assert main([*PENGUINS, "--epochs", "40"]) == 0
    page = open_problem(None)
    right = int(re.search(r"(\d+) of 344", page.inner_text("#progress"))[1])
    assert f"the {344 - right} wrong rows" in page.inner_text("#fit figcaption")
    page.click("#to-end")
    assert "344 of 344" in settled(page).inner_text("#progress")
    assert "from all 15 inputs. No row is wrong." in page.inner_text("#fit figcaption")
    # No region is painted, which could be true only for fixed values of the other inputs.
    assert (
        page.evaluate("pixelsOf('fit').filter((pixel) => pixel[3]).length / pixelsOf('fit').length")
        < 0.3
    )


def test_an_overflow_does_not_flatten_the_pinned_curve(open_problem):
    page = open_problem("sine", epochs=20)
    page.click("#pin")
    assert "outgrew" in choose(page, learning_rate=5).inner_text("#verdict")
    ticks = page.locator("#loss svg .end").all_text_contents()
    assert 1 <= max(map(float, ticks)) <= 100
    assert "leaves by the top" in page.inner_text("#loss figcaption")


def test_names_that_are_cut_still_differ(open_problem):
    long = [f"the length of the {part} in millimetres, as measured" for part in ("bill", "wing")]
    for names in [long, ["bill_length_mm", "bill_depth_mm"], ["x" * 50 + "1", "x" * 50 + "2"]]:
        page = open_problem(replace(PROBLEMS["xor"], feature_names=names), 390, 844, epochs=1)
        lines = page.locator("#network > text.end:not(.muted)").evaluate_all(
            "(lines) => lines.map((line) => [line.y.baseVal[0].value, line.textContent])"
        )
        middle = np.mean([y for y, _ in lines])
        shown = {"".join(text for y, text in lines if (y < middle) == up) for up in (True, False)}
        assert len(shown) == 2
        assert len(names[0]) > 20 or shown == set(names)


def test_every_theme_is_drawn_and_passes_axe(open_problem):
    page = open_problem(epochs=50)
    page.click("#pin")
    choose(page, learning_rate=0.5, batch_size=2)
    page.click("[data-notation=matrix]")
    page.click("#next")
    page.click("#changes [data-weight]")
    inks = set()
    for media in [
        {"color_scheme": "light"},
        {"color_scheme": "dark"},
        {"color_scheme": "light", "contrast": "more"},
        {"color_scheme": "dark", "forced_colors": "active"},
    ]:
        page.emulate_media(**media)
        inks.add(ink := redrawn(page).evaluate("getComputedStyle(document.body).color"))
        assert ink in page.evaluate("opaqueColoursIn('fit')")  # the boundary
        assert serious_findings(page) == [], media
    assert len(inks) == 4


def test_a_phone_has_room_for_fingers_and_for_enlarged_text(open_problem):
    assert main([*PENGUINS, "--epochs", "1", "--batch-size", "8"]) == 0
    page = open_problem(None, 320, 700, touch=True)
    page.tap("[data-notation=matrix]")
    page.tap("#next")
    assert page.locator(".turn").count()
    sizes = page.locator("button:visible, select:visible, input:visible, a:visible").evaluate_all(
        "(all) => all.map((each) => Math.min(each.offsetWidth, each.offsetHeight))"
    )
    assert min(sizes) >= 44
    assert serious_findings(page) == []

    def text_heights():
        texts = ["#progress", "#fit svg text", "#network text", "#heading"]
        measure = "(e) => parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1)"
        return np.array([page.locator(text).first.evaluate(measure) for text in texts])

    page.tap("[data-notation=unit]")
    usual, browser = text_heights(), page.context.new_cdp_session(page)
    browser.send("Page.setFontSizes", {"fontSizes": {"standard": 32}})
    try:
        redrawn(page)
        growth = text_heights() / usual
        assert growth[[0, 3]].tolist() == [2, 2]
        assert growth.min() > 1.1  # a picture's text grows as far as its width allows
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    finally:
        browser.send("Page.setFontSizes", {"fontSizes": {"standard": 16}})
