"""The playground and the report in Firefox and WebKit, driven through WebDriver.

A browser is skipped unless its programs are on PATH: firefox (or firefox-esr) and geckodriver; or
WebKitWebDriver and Xvfb, as WebKitGTK has no headless mode.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
# Selenium's driver for WebKitGTK calls Selenium in a way that Selenium has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:setting remote_server_addr:DeprecationWarning")


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"there is no {names[0]} on PATH")


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(program("firefox-esr", "firefox"))
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield driver


@contextmanager
def webkit():
    executable = program("WebKitWebDriver")
    # Xvfb takes a display that is free, and prints its number once it is ready.
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}"}
            service = webdriver.WebKitGTKService(executable, env=environment)
            with webdriver.WebKitGTK(service=service) as driver:
                yield driver
        finally:
            screen.terminate()


@pytest.fixture(scope="module", params=[firefox, webkit])
def driver(request):
    with request.param() as driver:
        driver.set_window_size(1280, 900)
        yield driver


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The folder with both pages, and what `trace` printed."""
    folder = tmp_path_factory.mktemp("pages")

    def run(verb, *flags):
        command = [
            Path(sys.executable).with_name("briskmlp"),
            verb,
            PENGUINS,
            "--target",
            "species",
            *flags,
        ]
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True
        ).stdout

    run("train", "--preset", "fast", "--report", "report.html")
    return folder, run("trace", "--epochs", "20", "-o", "trace.html")


def find(driver, selector):
    return driver.find_element(By.CSS_SELECTOR, selector)


def press(driver, selector):
    element = find(driver, selector)
    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    element.click()


def wait_for(driver, selector, text):
    """The element's text, once it holds `text` and the playground has nothing left to do."""
    script = """const {ariaBusy} = document.body;
    return ariaBusy === "false" && document.querySelector(arguments[0]).textContent"""

    def shown(_):
        found = driver.execute_script(script, selector)
        return found and text in found and found

    return WebDriverWait(driver, 120, 0.05).until(shown, f"{selector} lacks {text!r}")


def scrolls_sideways(driver):
    return driver.execute_script(
        "const page = document.documentElement; return page.scrollWidth > page.clientWidth"
    )


def test_the_playground_trains_takes_keys_and_survives_a_reload(driver, pages):
    folder, printed = pages
    driver.get((folder / "trace.html").as_uri())
    assert printed.removeprefix("The").rstrip(".\n") in wait_for(driver, "#verdict", "In 20 epochs")
    colours = driver.execute_script(
        """const canvas = document.querySelector("#fit canvas");
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Set(new Uint32Array(data.buffer)).size"""
    )
    assert colours > 100
    assert not scrolls_sideways(driver)

    find(driver, "[name=learning_rate]").send_keys("5")
    press(driver, "#play")
    WebDriverWait(driver, 120).until(lambda _: "epoch 0 " not in find(driver, "#progress").text)
    press(driver, "#to-end")
    wait_for(driver, "#progress", "epoch 20 ")
    wait_for(driver, "#command", "--learning-rate 0.025 ")
    press(driver, "#fit .area")
    wait_for(driver, "#command", "--point")
    press(driver, "#changes [data-weight]")
    wait_for(driver, "#effect", "The mean loss")
    ActionChains(driver).send_keys("-2.5", Keys.ESCAPE).perform()
    wait_for(driver, ".undo-edits", "1 edit")
    press(driver, "[data-phase=loss]")
    wait_for(driver, "#definitions", "natural logarithm")

    parts = "#progress", "#formulas", "#command", ".undo-edits"
    before = [wait_for(driver, part, "") for part in parts]
    WebDriverWait(driver, 30).until(
        lambda _: ",-2.5&" in (url := driver.current_url) and "frame=" in url
    )
    driver.refresh()
    assert [wait_for(driver, part, "") for part in parts] == before


def test_the_report_shows_its_sections_and_charts(driver, pages):
    driver.get((pages[0] / "report.html").as_uri())
    assert "species" in find(driver, "h1").text
    assert "Gentoo" in find(driver, "body").text
    sizes = driver.execute_script(
        """return [...document.querySelectorAll("figure svg, figure img")]
          .map((chart) => chart.getBoundingClientRect())
          .map(({width, height}) => Math.min(width, height))"""
    )
    assert sum(size > 50 for size in sizes) >= 3
    assert not scrolls_sideways(driver)
