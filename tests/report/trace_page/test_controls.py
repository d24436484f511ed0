"""The trace page in a reader's hands: keys, clicks, taps and reloads, and what it then says."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from briskmlp import trace_data
from briskmlp._cli.main import main
from tests.report.trace_page.helpers import (
    PENGUINS,
    PROBLEMS,
    choose,
    settled,
    theta_shown,
)


def test_stepping_by_buttons_and_keys(open_problem):
    page = open_problem(epochs=2)
    heading, lit = page.locator("#heading"), page.locator(".unit.lit")
    assert page.is_disabled("#back")
    page.click("#next")
    page.keyboard.press("ArrowRight")
    assert heading.text_content() == "Forward pass: hidden unit 2"
    assert lit.text_content().startswith("h₂")
    assert page.locator(".unit.known").count() == 4
    page.keyboard.press("Shift+ArrowRight")
    assert heading.text_content().startswith("Loss")
    page.click("[data-phase=backward]")
    page.keyboard.press("n")
    page.click("#next")
    assert page.locator(".symbols").text_content() == "∇W2 = δ\u2009hT"
    for _ in range(2):
        page.keyboard.press("Shift+ArrowRight")
    assert settled(page).input_value("#update") == "2"
    assert "1 update ·" in page.inner_text("#progress")
    page.click("#back")
    assert settled(page).input_value("#update") == "1"
    assert heading.text_content() == "Update: the biases of the hidden layer"
    page.click("#to-end")
    assert settled(page).input_value("#update") == "8"
    assert page.is_disabled("#next")


def test_a_change_trains_at_once_beside_the_pinned_run(open_problem):
    page = open_problem(epochs=2)
    page.emulate_media(reduced_motion="no-preference")
    page.click("#to-end")
    page.click("#pin")
    pinned = settled(page).inner_text("#progress")
    page.select_option("[name=activation]", "relu")
    assert page.inner_text("#play") == "Pause"
    page.get_by_role("button", name="Play").wait_for()
    now = settled(page).inner_text("#progress")
    assert now.startswith("epoch 2 ")
    assert now != pinned
    assert page.inner_text("#pinned figcaption").endswith(f"{pinned}\ntanh")
    assert page.inner_text("#fit figcaption").endswith(f"{now}\nrelu")
    assert "pinned" in page.inner_text("#loss")
    pictures = page.evaluate(
        "['fit', 'pinned'].map((id) => byId(id).querySelector('canvas').toDataURL())"
    )
    assert pictures[0] != pictures[1]


def test_divergence_is_explained_and_bad_settings_are_refused(open_problem):
    page = open_problem("sine", learning_rate=50, epochs=20)
    page.click("#to-end")
    assert "diverged" in settled(page).inner_text("#verdict")
    for phase in "loss", "backward", "update":
        page.click(f"[data-phase={phase}]")
        assert not re.search(
            "NaN|Infinity|undefined", re.sub('data-value=".*?"', "", page.inner_html("main"))
        )
    page.click("#lower-rate")
    verdict = settled(page).inner_text("#verdict")
    assert verdict.startswith("In 20 epochs")
    for name, value, message in [
        ("hidden", "4, x", "such as 8, 4"),
        ("hidden", "900, 900", "200,000 weights"),
        ("learning_rate", "0", "above 0"),
        ("batch_size", "1.5", "whole number"),
        ("seed", "", "whole number"),
    ]:
        good = page.input_value(f"[name={name}]")
        assert message in choose(page, **{name: value}).inner_text("#fault")
        assert page.inner_text("#verdict") == verdict
        assert not choose(page, **{name: good}).inner_text("#fault")


def test_names_from_a_file_stay_text(open_problem):
    name = "</script><img src=x>"
    labels = np.array([name, "<!--", "<!--", name])
    problem = replace(PROBLEMS["xor"], title=name, feature_names=[name, "{a}"], y=labels)
    page = open_problem(replace(problem, target_name=name), epochs=1)
    page.click("#changes [data-weight]")
    settled(page)
    for place in "h1", "#network", "#formulas", "#fit svg", "#fit figcaption", "#editor":
        assert name in page.text_content(place)
    assert page.locator("img").count() == 0


def test_a_weight_is_edited_by_the_keyboard(open_problem):
    page = open_problem(epochs=2)
    page.locator("#changes [data-weight]").press("Enter")
    settled(page).keyboard.type("-0.05")
    assert theta_shown(page)[0] == -0.05
    page.keyboard.press("Backspace")
    assert settled(page).input_value("[name=weight]") == "-0.0"
    page.keyboard.type("7")
    for key in "Shift+Tab", "ArrowDown", "Tab", "Tab", "Home":  # the next unit, then the slider
        page.keyboard.press(key)
    assert theta_shown(page)[:2].tolist() == [-0.07, -6]
    page.keyboard.press("Escape")
    assert page.is_hidden("#editor")
    assert page.inner_text(":focus") == "Edit a weight"


@pytest.mark.parametrize("way", ["at once", "after a pause", "after a mistake", "Enter"])
def test_a_typed_rate_is_played(open_problem, way):
    page = open_problem()
    page.emulate_media(reduced_motion="no-preference")
    if way == "after a mistake":
        choose(page, learning_rate=0)
    page.click("[name=learning_rate]", click_count=3)
    page.keyboard.type("0.1")
    if way == "after a pause":
        page.locator("#command", has_text="--learning-rate 0.1 ").wait_for()
    if way == "Enter":
        page.keyboard.press("Enter")
    else:
        page.click("#play")
    assert page.evaluate("[byId('play').textContent, session.run.settings.learning_rate]") == [
        "Pause",
        0.1,
    ]
    page.locator("#progress", has_not_text="epoch 0 ").wait_for()
    page.click("#to-end")


def test_a_point_is_typed_in_the_files_units(open_problem):
    days = np.datetime64("2020-01-01") + np.arange(0, 600, 20).astype("m8[D]")
    table = {"day": days, "grams": 3000 + 7.0 * np.arange(30) ** 2, "price": np.arange(30) * 99.5}
    pl.DataFrame(table).write_csv("sales.csv")
    assert main(["trace", "sales.csv", "--target", "price", "--epochs=1", "-o", "page.html"]) == 0
    page, (x, y) = open_problem(None), trace_data("sales.csv", "price")
    for name, text in ("grams", "8887"), ("day", "2021-08-03"):  # those of the last row
        page.select_option("#across", label=name)
        page.get_by_label(name, exact=True).fill(text)
        page.get_by_label("price", exact=True).fill("2885.5")
        page.keyboard.press("Enter")
        point, at = page.evaluate("[session.run.points.at(-1), byId('across').selectedIndex]")
        assert (point["x"][at], point["y"]) == pytest.approx((x[-1, at], y[-1]), abs=1e-6)
    ticks = settled(page).locator("#fit svg .muted").all_text_contents()
    assert {"1000", "2000"} <= set(ticks)
    assert any(tick.startswith("202") for tick in ticks)


def test_a_tap_adds_no_point_until_add_is_pressed(open_problem):
    page = open_problem("xor", 390, 844, touch=True, epochs=1)
    box = page.locator("#fit .area").bounding_box()
    page.tap("#fit .area", position={"x": box["width"] * 0.75, "y": box["height"] / 2})
    assert settled(page).locator(".crosshairs").count() == 1
    assert "--point" not in page.text_content("#command")
    page.tap("#add-point")
    (x,) = settled(page).evaluate("session.run.points.map((point) => point.x)")
    assert x == pytest.approx([0.9, 0.5], abs=0.02)


def test_a_slow_click_on_a_playing_plot_adds_a_point(open_problem):
    page = open_problem()
    page.click("#play")
    box = page.locator("#fit .picture").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=150)
    assert "--point" in page.text_content("#command")


def state_of(page):
    texts = settled(page).locator("main").inner_text()
    return texts, theta_shown(page).tolist(), page.input_value("#across")


def test_nothing_is_lost_to_a_menu_a_reload_or_a_link(open_problem):
    assert main([*PENGUINS, "--epochs", "2"]) == 0
    page = open_problem(None)
    start = state_of(page)
    page.click("#pin")
    choose(page, activation="relu", hidden="3, 2")
    page.select_option("#across", label="body_mass_g")
    page.click("#add-point")
    page.click("#changes [data-weight]")
    settled(page).keyboard.type("1.5")
    page.keyboard.press("Enter")
    edited = state_of(page)

    for key, pairing in [("ArrowUp", "3."), ("End", "6."), ("ArrowDown", "6."), ("Home", "3.")]:
        page.press("[name=pairing]", key)
        assert page.inner_text("[name=pairing] :checked").startswith(pairing)
        assert page.inner_text("#title") == "penguins.csv"
    page.press("[name=problem]", "ArrowDown")
    page.wait_for_url(re.compile("#data=xor"))
    page.reload()
    assert settled(page).inner_text("#title") == "XOR"
    page.press("[name=problem]", "ArrowUp")
    assert state_of(page) == edited

    page.click("#remove-points")
    page.go_back()
    assert state_of(page) == edited
    page.fill("#update", "17")
    page.keyboard.press("Enter")
    settled(page).click("[data-phase=backward]")
    page.keyboard.press("n")
    page.get_by_role("link", name="Repeat this run").click()
    shared = state_of(page)
    assert state_of(open_problem(None, address=page.url[page.url.index("#") :])) == shared
    page.get_by_role("link", name="Reset").click()
    page.locator("#pinned").wait_for(state="hidden")
    assert state_of(page) == start


def test_an_address_that_does_not_suit_the_page_is_named_and_not_used(open_problem):
    page = open_problem(epochs=2)
    written, url = page.text_content("#command"), page.url
    for name, address in {
        "data": "data=constructor",
        "activation": "data=xor&activation=tanh;ls",
        "loss": "data=xor&loss=huber",
        "hidden": "data=xor&hidden=999,999",
        "epochs": "data=xor&epochs=1e9",
        "point": "data=xor&point=1,1,2",
        "edit": "data=xor&edit=0,99,1",
        "plot": "data=xor&plot=0,0",
        "after": "data=xor&after=-1",
    }.items():
        page.goto(f"{url}#{address}")
        page.locator("#unused-address", has_text=f"“{name}”").wait_for()
        assert page.text_content("#command") == written

    # The page is written again with other flags, and reloaded.
    address = choose(page, seed=5).url.removeprefix(url)
    page = open_problem(epochs=3, address=address)
    assert "--epochs 3 --seed 0" in page.text_content("#command")
    page.get_by_role("link", name="Use it anyway").click()
    page.locator("#command", has_text="--epochs 2 --seed 5").wait_for()


@pytest.mark.parametrize(
    ("name", "changes", "definitions"),
    [
        ("xor", {"activation": "gelu"}, ["natural logarithm", "gelu(a) =", "gelu′(a) ="]),
        ("sine", {"activation": "silu", "loss": "huber"}, ["huber(r, c) is", "silu′(a) ="]),
    ],
)
def test_each_term_is_defined_where_it_is_used(open_problem, name, changes, definitions):
    page, said = open_problem(name, hidden=(1,), epochs=1, **changes), ""
    for _ in range(6):
        page.keyboard.press("ArrowRight")
        said += page.inner_text("#definitions")
    assert [text for text in definitions if text not in said] == []


def test_dead_units_and_a_rate_that_is_too_high_are_explained(open_problem):
    page = open_problem("spiral", activation="relu", epochs=20)
    assert "too high" not in page.inner_text("#verdict")
    verdict = choose(page, learning_rate=0.7).inner_text("#verdict")
    assert "A rate of 0.7 is too high" in verdict
    theta = theta_shown(page)
    sums = PROBLEMS["spiral"].x @ theta[:16].reshape(2, 8) + theta[16:24]
    dead = (sums <= 0).all(axis=0).sum()
    assert dead > 1
    assert f"{dead} of the 8 ReLUs are dead" in verdict
    assert f"{dead} dead ReLUs" in page.inner_text("#overview figcaption")
    page.click("#leaky")
    assert "dead" not in settled(page).inner_text("#verdict")
