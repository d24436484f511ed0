"""Running the command in this process, on small tables."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from briskmlp._cli.main import main


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def ok(self):
        assert self.code == 0, self.err
        return self

    @property
    def json(self):
        return json.loads(self.ok().out, parse_constant=pytest.fail)

    @property
    def table(self):
        return pl.read_csv(self.ok().out.encode())

    def refused(self, *words, code=1):
        assert (self.code, self.out) == (code, ""), self.err
        assert all(word in self.err for word in words), self.err
        return self


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """`run("predict model.mlp", path)` in an empty folder. Only the first argument is split."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BRISKMLP_TRACEBACK", "")

    def command(words, *more):
        code = main([*words.split(), *map(str, more)])
        ran = Ran(code, *capsys.readouterr())
        assert "fault in briskmlp" not in ran.err, ran.err
        return ran

    return command


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def customers():
    rng = np.random.default_rng(0)
    spend, plan = rng.normal(50, 10, 240).round(2), rng.choice(["basic", "plus", "pro"], 240)
    score = (spend - 50) / 5 + 2 * (plan == "basic") - 1 + rng.logistic(size=240)
    return pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(240)],
            "spend": spend,
            "churn": np.where(score > 0, "yes", "no"),
            "plan": plan,
            "age": pl.Series(rng.integers(18, 80, 240)).scatter([3, 30, 100], None),
        }
    )


@pytest.fixture
def data(customers, run):
    """customers, as data.csv in the current folder."""
    customers.write_csv("data.csv")
    return customers


@pytest.fixture(scope="session")
def _trained(customers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    customers.write_csv(folder / "data.csv")
    flags = ["--target", "churn", "--preset", "fast", "-o", str(folder / "churn.mlp")]
    assert main(["train", str(folder / "data.csv"), *flags]) == 0
    return (folder / "churn.mlp").read_bytes()


@pytest.fixture
def model(_trained, data, capsys):
    """A model of data.csv's churn, as churn.mlp in the current folder."""
    capsys.readouterr()
    Path("churn.mlp").write_bytes(_trained)
    return "churn.mlp"
