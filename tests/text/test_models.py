"""Models that read text and lists: trained, saved, exported, streamed and served."""

import copy
import io
import json

import numpy as np
import polars as pl
import pytest

import briskmlp
from briskmlp import DataWarning, InputError, TabularRegressor
from briskmlp._cli.main import main
from briskmlp._export.estimators import onnx_difference
from briskmlp._files import pieces
from briskmlp._saving import container
from briskmlp._training import source

TEXT = "model/ensemble/encoder/derived/1"
OPTIONS = {"preset": "fast", "text": ["review"], "numeric": ["embedding"], "random_state": 0}


def reviews(rows, seed):
    """The text and the list each explain half of the target."""
    rng = np.random.default_rng(seed)
    is_good, embedding = rng.random(rows) < 0.5, rng.normal(size=(rows, 20)).round(3)
    texts = [
        f'it was {"great" if good else "awful"},\nsaid "w{a}" to w{b}'
        for good, (a, b) in zip(is_good, rng.integers(200, size=(rows, 2)), strict=True)
    ]
    lists = embedding.tolist()
    texts[0], lists[1], lists[2][5] = None, None, None
    return pl.DataFrame({"review": texts, "embedding": lists}), 2 * is_good + embedding[:, 0]


TRAIN, TEST = reviews(400, 0), reviews(200, 1)


@pytest.fixture(scope="module")
def model():
    return TabularRegressor(**OPTIONS, n_jobs=1).fit(*TRAIN)


@pytest.fixture(scope="module")
def stored(model):
    briskmlp.save(model, file := io.BytesIO())
    return file.getvalue()


def test_both_columns_are_learned_alike_on_any_threads(model):
    assert [column.kind for column in model.columns_] == ["text", "list"]
    assert model.score(*TEST) > 0.9
    other = TabularRegressor(**OPTIONS, n_jobs=2).fit(TRAIN[0].to_pandas(), TRAIN[1])
    np.testing.assert_array_equal(other.predict(TEST[0]), model.predict(TEST[0]))


def test_rare_words_are_learned_beyond_the_components():
    rng = np.random.default_rng(0)
    effects, words = rng.normal(size=400), rng.integers(400, size=(1500, 25))
    texts, y = [" ".join(f"word{w}" for w in row) for row in words], effects[words].sum(axis=1)
    model = TabularRegressor("fast", text="t", epochs=10, random_state=0)
    assert model.fit({"t": texts[:1200]}, y[:1200]).score({"t": texts[1200:]}, y[1200:]) > 0.55


@pytest.mark.parametrize("column", ["review", "embedding"])
def test_a_column_that_has_gone_empty_is_reported(model, column):
    with pytest.warns(DataWarning, match=f"{column}.*empty"):
        model.predict(TEST[0].with_columns(pl.lit(None).alias(column)))


def test_a_saved_model_predicts_the_same_and_is_served(model, stored):
    expected = model.predict(TEST[0])
    np.testing.assert_array_equal(briskmlp.load(io.BytesIO(stored)).predict(TEST[0]), expected)
    predictor = briskmlp.load_predictor(io.BytesIO(stored))
    served = [predictor.predict(row)[0] for row in TEST[0].head(5).to_dicts()]
    np.testing.assert_allclose(served, expected[:5], atol=1e-4)


def derived(model):
    return model["ensemble"]["encoder"]["derived"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda model, arrays: arrays.pop(f"{TEXT}/idf"),
        lambda model, arrays: arrays[f"{TEXT}/idf"].fill(0),
        lambda model, arrays: arrays[f"{TEXT}/terms"].fill(1),
        lambda model, arrays: arrays[f"{TEXT}/loadings"].fill(np.inf),
        lambda model, arrays: arrays.update({f"{TEXT}/loadings": np.ones((3, 64), "f2")}),
        lambda model, arrays: derived(model)[1].update(column="embedding"),
        lambda model, arrays: derived(model)[0].update(column="review"),
        lambda model, arrays: derived(model)[0]["names"].append("one more"),
        lambda model, arrays: model["schema"]["columns"][1].update(length=10**12),
    ],
)
def test_a_damaged_file_is_refused(stored, damage):
    *_, description, arrays = copy.deepcopy(container.read(io.BytesIO(stored)))
    damage(description["model"], arrays)
    container.write(file := io.BytesIO(), description, arrays)
    with pytest.raises(InputError, match="inconsistent"):
        briskmlp.load(io.BytesIO(file.getvalue()))


def test_onnx_takes_lists_and_refuses_text_by_name(model, tmp_path):
    pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
    with pytest.raises(InputError, match=r"'review'.*text="):
        briskmlp.to_onnx(model, tmp_path / "m.onnx")
    lists = TabularRegressor("fast", numeric="embedding", ignore="review", epochs=5).fit(*TRAIN)
    briskmlp.to_onnx(lists, tmp_path / "m.onnx")
    assert onnx_difference(lists, tmp_path / "m.onnx", TEST[0]) < 1e-5


def test_a_streamed_csv_trains_a_model_that_scores_json(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(source, "_SAMPLE_ROWS", (150, 150))
    TRAIN[0].with_columns(y=TRAIN[1]).to_pandas().to_csv("train.csv", index=False)
    TEST[0].with_columns(y=TEST[1]).write_ndjson("test.jsonl")
    flags = "--target y --text review --numeric embedding --preset fast --stream -o m.mlp"
    assert main(["train", "train.csv", *flags.split(), "--report", "report.html"]) == 0
    capsys.readouterr()
    assert main(["evaluate", "m.mlp", "test.jsonl", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["r2"] > 0.85


def test_training_on_a_cluster():
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    import dask.dataframe as dd

    from briskmlp.distributed import DaskTabularRegressor

    frame = dd.from_pandas(TRAIN[0].with_columns(y=TRAIN[1]).to_pandas(), npartitions=3)
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        model = DaskTabularRegressor(**OPTIONS, client=client)
        model.fit(frame.drop(columns="y"), frame["y"])
    assert model.score(*TEST) > 0.85
