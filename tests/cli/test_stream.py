"""train --stream and --checkpoint. Pieces, windows and samples are made tiny, to have many."""

import io
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import briskmlp
from briskmlp._files import pieces
from briskmlp._training import checkpoint, disk, source
from tests.tables import table_of

TRAIN = "train data.csv --target y --stream --preset fast"
BRIEF = f"{TRAIN} --time-limit 0.5"


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(disk, "WINDOW_BYTES", 40_000)
    monkeypatch.setattr(source, "_SAMPLE_ROWS", (500, 500))


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows)).round(4)
    kind = rng.choice(["p", "q", "r"], rows)
    z = 2 * a * b + (kind == "p") + 0.3 * rng.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "kind": kind, "y": np.where(z > 0, "Yes", "No")})


def test_a_folder_sorted_by_class_trains_as_well_as_in_memory(run, tiny):
    Path("parts").mkdir()
    for index, part in enumerate(table(4000).sort("y", "a").iter_slices(900)):
        part.write_parquet(f"parts/{index}.parquet")
    table(6000, 1).write_csv("test.csv")
    command = "train parts --target y --test test.csv --preset fast --json"
    result = run(command, "--stream", "-o", "streamed.mlp", "--report", "report.html").json
    run(command, "-o", "whole.mlp").ok()
    streamed, whole = (
        run(f"evaluate {name}.mlp test.csv --json").json["metrics"]
        for name in ("streamed", "whole")
    )
    assert streamed["accuracy"] > whole["accuracy"] - 0.01
    assert streamed["log_loss"] < 1.05 * whole["log_loss"]
    assert result["metrics"]["log_loss"] < result["baselines"]["linear"]["log_loss"] / 1.5
    assert result["rows"] == {"train": 4000, "test": 6000, "scored": pytest.approx(500, abs=80)}
    assert "sample of all 4,000" in Path("report.html").read_text()
    assert type(briskmlp.load("streamed.mlp")) is briskmlp.TabularClassifier


def test_what_comes_only_late_is_not_missed(run, tiny):
    late = pl.int_range(pl.len()) >= 2990
    numbers = (pl.int_range(pl.len()) % 40).cast(pl.String)
    frame = table(3000).with_columns(
        empty_first=pl.when(late).then("a"),
        whole_first=pl.when(late).then(pl.lit("2.5")).otherwise(numbers),
        stray=pl.when(late).then(pl.lit("unknown")).otherwise(numbers),
        code=pl.when(pl.int_range(pl.len()) > 2000).then("kind").otherwise(numbers),
        kind=pl.when(late).then(pl.lit("qq")).otherwise("kind"),
        y=pl.when(late).then(pl.lit("Odd")).otherwise("y"),
    )
    frame.write_csv("data.csv")
    assert "'unknown'" in run(BRIEF, "-o", "model.mlp").ok().err
    model = briskmlp.load("model.mlp")
    kinds = {column.name: column.kind for column in model.columns_}
    wanted = run("inspect data.csv --drop y --json").json["columns"]
    assert kinds == {column["name"]: column["kind"] for column in wanted if column["name"] != "y"}
    assert kinds["empty_first"] == kinds["whole_first"] == "numeric"
    assert model.classes_.tolist() == ["No", "Odd", "Yes"]
    assert not model._model.data_warnings(table_of(frame.tail(1), model._model.schema))
    assert run("predict model.mlp data.csv").table.height == 3000


@pytest.mark.parametrize(
    ("target", "classes"),
    [(pl.col("a") > 0, [False, True]), (pl.col("a").sign() * 10, [-10, 10])],
    ids=["truths", "numbers"],
)
def test_labels_are_those_of_training_in_memory(run, target, classes):
    table(100).with_columns(y=target).write_parquet("data.parquet")
    run("train data.parquet --target y --stream --preset fast -o model.mlp").ok()
    assert repr(briskmlp.load("model.mlp").classes_.tolist()) == repr(classes)


def test_regression_from_a_pipe_with_weights_and_gaps(run, tiny, monkeypatch):
    row = pl.int_range(pl.len())
    frame = table(2000).with_columns(
        y=pl.when(row >= 10).then(1e6 + pl.col("a") * pl.col("b")), w=(row < 1200).cast(int)
    )
    frame = frame.with_columns(y=pl.when(pl.col("w") > 0).then("y").otherwise(-1e9))
    piped = io.TextIOWrapper(io.BytesIO(frame.write_csv().encode()))
    monkeypatch.setattr(sys, "stdin", piped)
    ran = run("train - --target y --weight w --stream --preset fast --json")
    assert ran.json["metrics"]["r2"] > 0.9
    assert ran.json["rows"]["train"] + ran.json["rows"]["test"] == 1190
    assert "Dropped 10 rows" in ran.err
    assert "Dropped 800 rows" in ran.err


def test_duplicates_are_sought_in_all_rows_and_groups_keep_them_apart(run, tiny):
    once = table(1500).with_row_index("person")
    pl.concat([once] * 4).write_csv("data.csv")
    once.head(600).write_csv("test.csv")
    separate = run(BRIEF, "--json", "--drop", "person", "--test", "test.csv").json
    (warning,) = (text for text in separate["warnings"] if "Duplicate" in text)
    repeated, scored = (int(word) for word in warning.split() if word.isdigit())
    assert repeated > 0.97 * scored
    grouped = run(BRIEF, "--json", "--group", "person").json
    assert "Duplicate" not in str(grouped["warnings"])
    assert grouped["rows"]["test"] == pytest.approx(1200, abs=200)


def test_the_latest_rows_choose_nothing_in_the_scored_model(run, tiny, monkeypatch):
    days = pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(pl.len()).shuffle(0) % 100)
    frame = table(3000).with_columns(day=days)
    is_late = pl.col("day") > pl.date(2020, 3, 30)
    frame.with_columns(a=pl.when(is_late).then(500).otherwise("a")).write_csv("data.csv")
    models, fit = [], briskmlp.TabularClassifier.fit
    monkeypatch.setattr(briskmlp.TabularClassifier, "fit", lambda *a: models.append(fit(*a)))
    result = run(BRIEF, "--time", "day", "--json", "-o", "model.mlp").json
    assert result["rows"]["test"] == pytest.approx(600, abs=150)
    scored, saved = (each._model.ensemble.encoder.numbers[0].high for each in models)
    assert scored < 10 < saved


def test_a_table_with_no_usable_column_gives_a_constant(run):
    table(200).select("y", flat=1).write_csv("data.csv")
    assert "is a constant" in run(BRIEF).ok().err


def test_a_plain_network_and_a_refit_on_all_rows(run, tiny):
    table(2000).write_csv("data.csv")
    ran = run("train data.csv --target y --stream --hidden 8 --epochs 3 --refit -o m.mlp").ok()
    assert "Training on 2,000 rows (2 of 2)" in ran.err
    facts = run("inspect m.mlp --json").json
    assert (facts["plain"], facts["rows"], facts["state"]) == (True, 2000, "refit")


@pytest.mark.parametrize("flags", ["--cv 3", "--scheduler tcp://127.0.0.1:1", "--solver lbfgs"])
def test_flags_that_cannot_work_are_refused_by_name(run, flags):
    run(f"train data.csv --target y --stream {flags}").refused(flags.split()[0], code=2)


def test_bad_input_is_refused(run, tiny):
    Path("data.csv").write_text("a,y\n")
    run(TRAIN).refused("no rows")
    table(2000).with_columns(g=1).write_csv("data.csv")
    run(TRAIN, "--group", "g").refused("too few groups")
    run(TRAIN, "--checkpoint", "data.csv").refused("Cannot keep a checkpoint in data.csv")
    table(5).write_csv("data2.csv")
    run("train data*.csv --target y --stream").refused("different columns", "'g'")


def interrupt_after(monkeypatch, saves):
    save, count = checkpoint.Checkpoint.save, iter(range(saves - 1, -1, -1))

    def counted(*arguments):
        save(*arguments)
        if next(count, None) == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "save", counted)


def test_ctrl_c_saves_a_model_and_a_checkpoint_only_fits_its_own_run(run, tiny, monkeypatch):
    frame = table(2000)
    frame.write_csv("data.csv")
    run(TRAIN, "-o", "unbroken.mlp").ok()
    interrupt_after(monkeypatch, 9)
    resumable = f"{TRAIN} --checkpoint run -o model.mlp"
    assert run(resumable).code == 130
    assert briskmlp.load("model.mlp").score(frame.drop("y"), frame["y"]) > 0.8

    run(resumable, "--seed", 1).refused("other settings", "random_state was 0")
    frame.with_columns(frame["y"].clone().scatter(range(990, 1000), "No")).write_csv("data.csv")
    run(resumable).refused("other data")
    frame.write_csv("data.csv")
    run(resumable, "--threads", 1).ok()
    assert Path("model.mlp").read_bytes() == Path("unbroken.mlp").read_bytes()

    (saved,) = Path("run").iterdir()
    content = saved.read_bytes()
    for damaged in content[:100], content[:-1] + bytes([content[-1] ^ 1]):
        saved.write_bytes(damaged)
        run(resumable).refused("is damaged")


def test_a_killed_run_ends_with_the_same_model(run, monkeypatch):
    table(3000).write_csv("data.csv")
    run(TRAIN, "-o", "unbroken.mlp").ok()
    resumable = f"{TRAIN} --checkpoint run -o model.mlp"
    code = "from briskmlp._cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", code, *resumable.split()]) as process:
        while process.poll() is None and not Path("run/checkpoint.safetensors").exists():
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    rounds, advance = [], disk.DiskWorkers.advance
    monkeypatch.setattr(disk.DiskWorkers, "advance", lambda *a: (rounds.extend(a[2]), advance(*a)))
    run(resumable).ok()
    assert rounds[0].start > 0
    assert Path("model.mlp").read_bytes() == Path("unbroken.mlp").read_bytes()
