import json
import re
from pathlib import Path

import numpy as np
import pytest

from briskmlp import MLPClassifier, trace
from briskmlp._cli.main import main
from briskmlp._cli.trace import _BUILT_IN
from briskmlp._explain.problems import BUILT_IN
from briskmlp._workflow import trace_problem

EXAMPLES = Path(__file__).parents[2] / "examples"
XOR = "a,b,out\n0,0,no\n0,1,yes\n1,0,yes\n1,1,no\n"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("xor.csv").write_text(XOR)


def content_of(*arguments):
    assert main(["trace", "--epochs", "3", *map(str, arguments), "-o", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_the_flags_reach_the_trainer():
    assert set(_BUILT_IN) == set(BUILT_IN)
    flags = "--hidden 3,2 --activation relu --loss squared_error --learning-rate 0.4 --batch-size 9"
    content = content_of("xor", *flags.split(), "--steps", 2, "--seed", 5)
    model = MLPClassifier((3, 2), loss="squared_error", solver="sgd", momentum=0, alpha=0)
    problem = BUILT_IN["xor"]()
    step = trace(model.set_params(learning_rate_init=0.4, random_state=5), problem.x, problem.y)
    assert len(content["steps"]) == 2
    assert content["steps"][0]["constants"]["η"] == 0.2
    np.testing.assert_allclose(content["steps"][0]["after"]["θ"]["W"][1], step.after["W2"], 1e-6)


def test_small_numbers_stay_as_the_file_has_them():
    content = content_of("xor.csv", "--target", 3)
    assert sorted(step["h"][0][0] for step in content["steps"]) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert (content["features"], content["classes"]) == (["a", "b"], ["no", "yes"])


@pytest.mark.parametrize(
    ("name", "target", "plot"),
    [("penguins", "species", "Decision boundary"), ("concrete", "compressive_strength", "Fitted")],
)
def test_a_real_table(open_page, name, target, plot):
    snapshots = content_of(EXAMPLES / f"{name}.csv", "--target", target)["run"]["snapshots"]
    assert snapshots[-1]["loss"] < snapshots[0]["loss"] / 2
    text = open_page("page.html").inner_text("main")
    assert plot in text
    assert "scaled" in text


def test_one_input_and_a_sample_of_the_rows(open_page, monkeypatch, capsys):
    monkeypatch.setattr(trace_problem, "_MOST_ROWS", 20)
    Path("one.csv").write_text("x,y\n" + "".join(f"{i * 7.5},{i > 15}\n" for i in range(30)))
    assert content_of("one.csv", "--target", "y")["run"]["rows"] == 20
    assert "20 of the 30 rows" in capsys.readouterr().err
    assert "20 of the 30 rows" in open_page("page.html").inner_text("main")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("xor.csv", 2, "--target"),
        ("moons", 2, "xor, spiral, sine"),
        ("xor --drop a", 2, "for a file"),
        ("xor --steps 0", 2, "--steps"),
        ("xor --hidden 2,2,2,2,2,2,2,2,2", 1, "8 hidden layers"),
        ("xor --hidden 999999999999", 1, "--hidden"),
        ("sine --loss log_loss", 1, "not for regression"),
        ("sine --learning-rate 50", 1, "Lower --learning-rate 50"),
        ("xor.csv --target nothing", 1, "nothing"),
        ("xor.csv --target out --drop a,b", 1, "0 usable inputs"),
        ("xor.csv --target out -o xor.csv", 1, "also an input"),
        ("xor -o missing/page.html", 1, "no folder"),
    ],
)
def test_mistakes_are_named(capsys, arguments, code, message):
    assert main(["trace", "-o", "page.html", *arguments.split()]) == code
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["xor.csv"]
    assert Path("xor.csv").read_text() == XOR
