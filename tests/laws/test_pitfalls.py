"""Input that would give a wrong model without a word gets the right one, or a word."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import briskmlp
from briskmlp import DataWarning, TabularClassifier, TabularRegressor
from briskmlp._cli.main import main
from briskmlp._files import pieces
from briskmlp._training import source
from tests.laws.test_prediction import SMALL

VALUES = np.random.default_rng(0).uniform(1, 9, (120, 3)).round(2)


@pytest.fixture
def said(command, capsys, monkeypatch):
    """What `train` says of a table, which it streams in many pieces if asked to."""
    monkeypatch.setattr(pieces, "PIECE_BYTES", 500)

    def train(table, flags):
        table.write_csv("t.csv")
        command(f"train t.csv --target y --preset fast -o m.mlp {flags}")
        return " ".join(capsys.readouterr().err.split())

    return train


@pytest.mark.parametrize(
    ("row", "words"),
    [(VALUES.sum(axis=0), "sums of all other"), ([2, 3, -999], "is '-999' in 1 row")],
)
def test_a_sum_or_a_sentinel_is_named_with_its_row(said, row, words):
    table = pl.DataFrame(np.insert(VALUES, 70, row, axis=0), ["a", "b", "y"])
    with pytest.warns(DataWarning, match=words) as caught:
        TabularRegressor(**SMALL).fit(table.drop("y"), table["y"])
    assert "row 70 " in str(caught[0].message)
    text = said(table, "--stream")
    assert words.replace("sums of all other", "Left out 1 row of totals") in text
    assert "data row 71 of t.csv" in text


@pytest.mark.parametrize("flags", ["", "--stream"])
def test_classes_keep_what_was_written_and_near_ones_are_named(said, flags):
    labels = ["open ", "open", "Open", "38.5"] * 29 + ["38.50"] * 4
    text = said(pl.DataFrame({"a": VALUES[:, 0], "y": labels}), f"--test t.csv {flags}")
    assert "'Open', 'open' differ only in case" in text
    assert briskmlp.load("m.mlp").classes_.tolist() == ["38.5", "38.50", "Open", "open"]


def test_a_test_file_needs_no_weights_and_strict_needs_every_column(said, capsys):
    table = pl.DataFrame(VALUES, ["a", "w", "y"])
    table.drop("w").write_csv("u.csv")
    assert "count equally" in said(table, "--stream --weight w --test u.csv")
    table.with_columns(a=None).write_csv("u.csv")
    assert main(["predict", "m.mlp", "u.csv", "--strict"]) == 1
    assert "'a' has no value" in capsys.readouterr().err


@pytest.mark.parametrize("way", ["memory", "sampled", "grouped"])
def test_copies_of_rows_earn_no_confidence(way, command, monkeypatch):
    """The target is noise, so only memorising could lower the held-out loss."""
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(1200, 8))).with_columns(y=rng.integers(2, size=1200))
    copied, new = pl.concat([table[:200]] * 4).with_row_index("g"), table[200:]
    copied.write_csv("t.csv"), new[:20].write_csv("u.csv")
    monkeypatch.setattr(pieces, "PIECE_BYTES", 30_000)
    if way == "sampled":
        monkeypatch.setattr(source, "_SAMPLE_ROWS", (150, 150))
    flags = ("--group g" if way == "grouped" else "--drop g") + " --stream" * (way != "memory")
    command(f"train t.csv --target y --preset fast --test u.csv -o m.mlp {flags}")
    assert log_loss(new["y"], briskmlp.load("m.mlp").predict_proba(new)) < 0.8


@pytest.mark.filterwarnings("ignore:Column .* far outside")
@pytest.mark.parametrize("rows", [8, 13, 21])
def test_a_few_rows_of_noise_earn_no_confidence(rows):
    """A guess loses 0.69, and logistic regression 0.87. One draw may hold a pattern by chance."""
    losses = []
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(rows + 300, 6))
        y = np.arange(len(X)) % 2
        model = TabularClassifier("fast", background_rows=0).fit(X[:rows], y[:rows])
        losses.append(log_loss(y[rows:], model.predict_proba(X[rows:])))
    assert np.mean(losses) < 0.85


def test_a_model_that_had_no_time_says_so():
    with pytest.warns(DataWarning, match="time_limit=1e-06 .* undertrained"):
        TabularRegressor("fast", time_limit=1e-6, epochs=5000).fit(VALUES[:, :2], VALUES[:, 2])


ELSEWHERE = """
import multiprocessing, threading
import briskmlp, polars as pl
from briskmlp._table import arrays

def read():
    try:
        print(briskmlp.read_table("t.csv").height, flush=True)
    except briskmlp.InputError as error:
        print("spawn" * ('"spawn"' in str(error)), flush=True)

def fit():
    model = briskmlp.TabularRegressor("fast", epochs=1, background_rows=3).fit(X, X["a"])
    model.explain(X[:4])
    print(len(model.predict(X)), flush=True)
    read()

arrays._PROBE_SECONDS = 0.3
X = pl.DataFrame({"a": range(2400), "town": ["Bern", "Cork"] * 1200})
X.write_csv("t.csv")
fit()
child = multiprocessing.get_context("fork").Process(target=fit, daemon=True)
child.start(), child.join(60)
threading.Thread(target=lambda: (threading.main_thread().join(), fit())).start()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, forking is unsafe in any case")
def test_after_a_fork_or_the_main_thread_things_work_or_stop_at_once(tmp_path):
    Path(tmp_path, "program.py").write_text(ELSEWHERE)
    ran = subprocess.run(
        [sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout.split() == ["2400"] * 3 + ["spawn"] + ["2400"] * 2, ran.stderr
