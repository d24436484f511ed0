"""What the tests of the trace page share: its problems, and acting on it as a reader does."""

from pathlib import Path

import numpy as np

from briskmlp._tracing.problems import BUILT_IN

PROBLEMS = {name: make() for name, make in BUILT_IN.items()}
EXAMPLES = Path(__file__).parents[3] / "examples"
PENGUINS = ["trace", str(EXAMPLES / "penguins.csv"), "--target", "species", "-o", "page.html"]
_MENUS = ("problem", "activation", "pairing", "solver")


def settled(page):
    """The page, once it has finished training and drawing."""
    page.wait_for_selector("body[aria-busy=false]", state="attached")
    return page


def redrawn(page):
    """The page, once it has also seen a change of its size or theme, which comes with a frame."""
    page.evaluate("new Promise((r) => requestAnimationFrame(() => requestAnimationFrame(r)))")
    return settled(page)


def choose(page, **settings):
    """Set one field after another, by its menu or by typing and Enter."""
    for name, value in settings.items():
        field = page.locator(f"#settings [name={name}]")
        if name in _MENUS:
            field.select_option(**{"index" if name == "pairing" else "value": value})
        else:
            field.fill(str(value))
            page.keyboard.press("Enter")
    return settled(page)


def theta_shown(page):
    return np.array(settled(page).evaluate("[...session.now.theta]"))


def flat(weights, biases):
    return np.concatenate([a.ravel() for pair in zip(weights, biases, strict=True) for a in pair])


def write_table(rows=40):
    """Write ten inputs, and give the command that traces them.

    Column n holds each row's number, and every fourth row has no target.
    """
    rng, names = np.random.default_rng(0), [f"measurement number {i}" for i in range(9)]
    lines = [";".join(["n", *names, "it's kind"])]
    for row in range(1, rows + 1):
        kind = "" if row % 4 == 0 else ["it's, so", "-not"][row % 2]
        lines.append(";".join([f"{row / 10}", *map(str, rng.uniform(-2, 2, 9).round(2)), kind]))
    Path("my rows.csv").write_text("\n".join(lines))
    return ["trace", "my rows.csv", "--target", "it's kind", "--sep", ";", "-o", "page.html"]
