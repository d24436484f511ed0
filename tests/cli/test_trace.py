import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from briskmlp import InputError, trace_data
from briskmlp._cli.main import main
from briskmlp._cli.trace import _BUILT_IN
from briskmlp._tracing.problems import BUILT_IN
from briskmlp._workflow import trace_problem

EXAMPLES = Path(__file__).parents[2] / "examples"
XOR = "a,b,out\n0,0,no\n0,1,yes\n1,0,yes\n1,1,no\n"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("xor.csv").write_text(XOR)


def content_of(*arguments):
    assert main(["trace", *map(str, arguments), "-o", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def losses_in(printed):
    return map(float, re.fullmatch(r"The mean loss went from (\S+) to (\S+)\.\n", printed).groups())


def test_the_flags_set_how_the_page_starts():
    flags = "--hidden 3,2 --activation relu --loss squared_error --solver adam --batch-size 9"
    start = content_of("XOR", *flags.split(), "--steps", 2, "--seed", 5, "--point", "-1,.5,1")[
        "start"
    ]
    assert (start["problem"], start["update"]) == ("xor", 2)
    assert start["points"] == [{"x": [-1, 0.5], "y": 1}]
    assert start["settings"] == {
        "hidden": [3, 2],
        "activation": "relu",
        "output_activation": "logistic",
        "loss": "squared_error",
        "solver": "adam",
        "learning_rate": 0.01,
        "decay": 0,
        "batch_size": 9,
        "epochs": 200,
        "seed": 5,
    }


@pytest.mark.parametrize("name", _BUILT_IN)
def test_each_built_in_problem_is_learned(name, capsys):
    assert set(content_of(name)["problems"]) == set(_BUILT_IN) == set(BUILT_IN)
    first, last = losses_in(capsys.readouterr().out)
    assert last < first / 50


@pytest.mark.parametrize(
    ("name", "target"), [("penguins", "species"), ("concrete", "compressive_strength")]
)
def test_a_real_table_is_scaled_and_learned(name, target, capsys):
    content = content_of(EXAMPLES / f"{name}.csv", "--target", target, "--epochs", 3)
    assert any(content["problems"]["file"]["scalings"])
    first, last = losses_in(capsys.readouterr().out)
    assert last < first / 2


def test_small_numbers_stay_as_the_file_has_them():
    X, y = trace_data("xor.csv", 3)
    assert (X.tolist(), y.tolist()) == (
        [[0, 0], [0, 1], [1, 0], [1, 1]],
        ["no", "yes", "yes", "no"],
    )
    with pytest.raises(InputError, match="needs a target"):
        trace_data("xor.csv")


def test_a_column_of_lists_gives_an_input_for_each_entry():
    lists = [[0.0, 1.0], [1.0, 3.0], [2.0, 0.5], [3.0, 2.0]]
    pl.DataFrame({"v": lists, "y": ["a", "b"] * 2}).write_parquet("lists.parquet")
    assert trace_data("lists.parquet", "y", numeric=["v"])[0].tolist() == lists


def test_a_wide_table_gives_fewer_rows_whatever_the_seed(monkeypatch, capsys):
    monkeypatch.setattr(trace_problem, "_MOST_NUMBERS", 40)
    Path("two.csv").write_text(
        "a,b,y\n" + "".join(f"{i / 10},{i % 7 / 2},{i > 15}\n" for i in range(30))
    )
    one, other = (content_of("two.csv", "--target", "y", "--seed", seed) for seed in (0, 1))
    assert "20 of the 30 rows" in capsys.readouterr().err
    assert one["problems"] == other["problems"]
    rows = np.array(one["problems"]["file"]["rowNumbers"])
    assert trace_data("two.csv", "y")[0][:, 0].tolist() == ((rows - 1) / 10).tolist()


def test_a_rate_that_diverges_still_gives_a_page(capsys):
    assert content_of("sine", "--learning-rate", 50)["start"]["settings"]["learning_rate"] == 50
    assert "Lower --learning-rate 50" in capsys.readouterr().err


def test_a_run_that_magnifies_rounding_says_so(capsys):
    content_of("sine", "--solver", "lbfgs")
    assert "magnifies rounding errors" in capsys.readouterr().err


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [False, True], [20.5, 900.25]])
def test_a_page_gives_its_rows_back(labels, capsys):
    pl.DataFrame({"</script>": np.arange(40.0) ** 2, "y": labels * 20}).write_parquet("t.parquet")
    task = "regression" if isinstance(labels[0], float) else "classification"
    written = content_of("t.parquet", "--target", "y", "--task", task, "--epochs", 1)
    assert "holds the table's rows" in capsys.readouterr().err
    Path("page.html").rename("first.html")
    from_file = trace_data("t.parquet", "y", task=task)
    assert [a.tolist() for a in trace_data("first.html")] == [a.tolist() for a in from_file]
    assert content_of("first.html", "--epochs", 1)["checksum"] == written["checksum"]

    Path("cut.html").write_bytes(Path("first.html").read_bytes()[:30_000:2])
    with pytest.raises(InputError, match="not a whole page"):
        trace_data("cut.html")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("xor.csv", 2, "--target"),
        ("gone.html", 1, "Cannot read gone.html"),
        ("page.html", 1, "also an input"),
        ("moons", 2, "xor, spiral, sine"),
        ("xor --drop a", 2, "for a file"),
        ("xor --steps 0", 2, "--steps"),
        ("xor --decay nan", 2, "--decay"),
        ("xor --hidden 2,2,2,2,2,2,2,2,2", 1, "8 hidden layers"),
        ("xor --hidden 999999999999", 1, "--hidden"),
        ("xor --hidden 900,900", 1, "200,000 weights"),
        ("xor --point 1,1", 1, "2 numbers"),
        ("xor --point 1,1,7", 1, "not among the classes"),
        ("sine --point 1,nan", 1, "1 number"),
        ("sine --loss log_loss", 1, "not for regression"),
        ("sine --output-activation softmax", 1, "for classes"),
        ("xor.csv --target nothing", 1, "nothing"),
        ("xor.csv --target out --drop a,b", 1, "0 usable inputs"),
        ("xor.csv --target out -o xor.csv", 1, "also an input"),
        ("xor -o missing/page.html", 1, "no folder"),
    ],
)
def test_mistakes_are_named(capsys, arguments, code, message):
    output = [] if " -o " in arguments else ["-o", "page.html"]
    assert main(["trace", *output, *arguments.split()]) == code
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["xor.csv"]
    assert Path("xor.csv").read_text() == XOR
