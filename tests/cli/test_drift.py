"""`briskmlp drift`."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

from briskmlp._cli.main import main

HOSTILE = "<script>x</script>"


@pytest.fixture(scope="module", params=[[], ["--stream"]], ids=["in memory", "streamed"])
def files(request, customers, tmp_path_factory):
    """A model, its training file, and later rows with spend in cents and a renamed plan."""
    folder, table = tmp_path_factory.mktemp("drift"), customers.select("spend", "plan", "churn")
    model, old, new = (str(folder / name) for name in ("m.mlp", "old.csv", "new.csv"))
    table.write_csv(old)
    changes = pl.col("spend") * 100, pl.col("plan").replace("pro", HOSTILE)
    table.with_columns(*changes).drop("churn").write_csv(new)
    options = ["--target", "churn", "--preset", "fast", *request.param]
    assert main(["train", old, "-o", model, *options]) == 0
    return model, old, new


def test_only_drift_under_strict_exits_with_1(run, files):
    model, old, new = files
    assert "No column has drifted in 240 new rows" in run("drift --strict", model, old).ok().out
    assert re.search(r"spend: median [45],\d+, was (49|50)", run("drift", model, new).ok().out)
    ran = run("drift --strict --json", model, new)
    found = json.loads(ran.out)
    assert (ran.code, sorted(found["drifted"]), found["notes"]) == (1, ["plan", "spend"], [])


def test_the_report_keeps_text_as_text_and_names_no_folder(run, files):
    model, _, new = files
    run("drift --report r.html", model, new).ok()
    page = Path("r.html").read_text(encoding="utf-8")
    assert "2 of 2 columns have drifted" in page
    assert "&lt;script&gt;" in page
    assert HOSTILE not in page
    assert str(Path(model).parent) not in page


def test_a_file_with_no_rows_or_without_a_column_is_refused(run, files):
    Path("empty.csv").write_text("spend,plan\n")
    Path("short.csv").write_text("spend\n1\n2\n")
    run("drift", files[0], "empty.csv").refused("no rows")
    run("drift", files[0], "short.csv").refused("'plan'")
