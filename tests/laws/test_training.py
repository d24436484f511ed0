"""Every way to train sees the same rows: from the command line or Python, and from any source."""

import itertools
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import briskmlp
from briskmlp._engine.engine import Engine
from briskmlp._files import pieces
from briskmlp._training import disk
from tests.laws.generated import features, for_text_files, target
from tests.laws.test_prediction import SMALL, outputs

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")

OPTIONS = [  # flags, and the parameters that mean the same
    ("", {}),
    ("--seed 3 --class-weight balanced", {"random_state": 3, "class_weight": "balanced"}),
    ("--categorical reading --drop day", {"categorical": "reading", "ignore": "day"}),
    ("--text remark --numeric vector", {"text": ["remark"], "numeric": ["vector"]}),
    ("--loss huber --monotone float=1", {"loss": "huber", "monotone": {"float": 1}}),
    ("--weight w --group g", {"ignore": ["w", "g"]}),
]


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_the_command_line_and_python_give_the_same_model(seed, command):
    (flags, parameters), table = OPTIONS[seed], features(seed, 160)
    row = pl.int_range(pl.len())
    table = table.with_columns(target(table, seed % 2), w=1 + row % 3, g=row // 4)
    name = ("rows.csv", "rows.parquet", "rows.jsonl")[seed % 3]
    if name == "rows.parquet":
        table.write_parquet(name)
    else:
        getattr(for_text_files(table), "write_csv" if seed % 3 == 0 else "write_ndjson")(name)
    command(f"train {name} --target y --preset fast --test {name} -o model.mlp {flags}")

    read = briskmlp.read_table(name)
    beside = {"sample_weight": read["w"], "groups": read["g"]} if "--weight" in flags else {}
    kind = briskmlp.TabularClassifier if seed % 2 else briskmlp.TabularRegressor
    model = kind("fast", **parameters).fit(read.drop("y"), read["y"], **beside)
    saved = briskmlp.load("model.mlp")
    assert [column.kind for column in saved.columns_] == [column.kind for column in model.columns_]
    assert_allclose(outputs(saved, read), outputs(model, read), atol=1e-6)


ROWS = 400


def keyed(seed):
    """The first feature, the target and the weight each tell a row's key. Some weigh nothing."""
    key = np.random.default_rng(seed).permutation(ROWS)
    own = {"key": key, "y": 3.0 * key - 50, "w": (key + 1.0) * (key % 10 > 0), "lot": key % 7}
    return pl.DataFrame(own).hstack(features(seed, ROWS))


@pytest.fixture
def each_row_is_whole(monkeypatch):
    """Watches the rows that reach an engine. Call it once they all have."""
    seen, train = {}, Engine.train

    def watched(engine, rows, *rest):
        seen[id(rows)] = rows
        return train(engine, rows, *rest)

    def check():
        found = [np.c_[rows.x[:, 0], rows.y[:, 0], rows.weights] for rows in seen.values()]
        x, y, w = np.unique(np.concatenate(found), axis=0).T
        keys = np.flatnonzero(np.arange(ROWS) % 10)
        assert_allclose(w / w[0], (keys + 1) / 2, rtol=1e-5)
        assert_allclose((y - y[0]) / (y[-1] - y[0]), (keys - 1) / (ROWS - 2), atol=1e-5)
        assert (np.diff(x) > 0).all()

    monkeypatch.setattr(Engine, "train", watched)
    return check


def cut(table, seed):
    """Uneven parts, of which one is empty and one has a single row."""
    places = np.random.default_rng(seed).integers(ROWS, size=3).tolist()
    ends = sorted([0, *places, places[0], places[1] + 1, ROWS])
    return [table[start:end] for start, end in itertools.pairwise(ends)]


def test_rows_stay_whole_in_memory(each_row_is_whole):
    table = keyed(0)
    briskmlp.TabularRegressor(**SMALL).fit(table.drop("y", "w"), table["y"], table["w"])
    each_row_is_whole()


@pytest.mark.parametrize("seed", range(2))
def test_rows_stay_whole_when_streamed(seed, each_row_is_whole, command, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(disk, "WINDOW_BYTES", 40_000)
    Path("parts").mkdir()
    for index, part in enumerate(cut(keyed(seed), seed)):
        part = part.select(reversed(part.columns)) if index > 2 else part
        if seed:
            part.write_parquet(f"parts/{index}.parquet")
        else:
            for_text_files(part).write_csv(f"parts/{index}.csv")
    command("train parts --target y --weight w --stream --preset fast --test parts")
    each_row_is_whole()


@pytest.mark.parametrize("step", ["recut", "sort_values"])
def test_rows_stay_whole_on_dask(step, each_row_is_whole, client):
    import dask.dataframe as dd

    from briskmlp.distributed import DaskTabularRegressor

    table = keyed(1) if step == "recut" else keyed(1).drop("declared", "vector")  # as Dask can
    parts = [part.to_pandas(use_pyarrow_extension_array=True) for part in cut(table, len(step))]
    rows = dd.from_map(lambda index: parts[index], range(len(parts)), meta=parts[0][:0])
    rows = rows if step == "recut" else rows.sort_values("lot")
    X, y, w = rows.drop(columns=["y", "w"]), rows.y, rows.w.repartition(npartitions=2)
    DaskTabularRegressor(**SMALL).fit(X, y, w)
    each_row_is_whole()
