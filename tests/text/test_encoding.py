"""Terms, components and scores of text, and the entries of lists."""

import re
import zlib
from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from briskmlp import TabularEncoder
from briskmlp._derived.text import fitting as text
from briskmlp._derived.text.projection import LONGEST_TEXT, Vocabulary, count_terms
from briskmlp._table.containers import raw_table
from briskmlp._table.inference import infer_schema
from briskmlp._table.kinds.lists import ListColumn
from briskmlp._table.kinds.numbers import NumberColumn
from briskmlp._table.kinds.texts import TextColumn
from briskmlp._training.summary import Summary, encoder_for
from tests.tables import dataset_of


def sentences(rows, words=300, seed=0):
    drawn = np.random.default_rng(seed).integers(words, size=(rows, 8))
    return [" ".join(f"w{word}" for word in row) for row in drawn]


def typed(texts):
    raw = raw_table({"t": texts})
    schema = infer_schema(raw, text="t")
    return schema, schema.read(raw)


def terms_of(one, characters=False):
    return set(count_terms([one], characters).terms.tolist())


def test_terms_are_counted_as_plain_python_would():
    texts = ["", "a", "To be, or not to be!", None, "ab ba  ab", *sentences(50, 12)]
    found = count_terms(texts, True)
    every = set()
    for row, one in enumerate(texts):
        padded = f" {' '.join((one or '').lower().split())} "
        words = re.findall(r"\w+|\S", padded)
        terms = Counter(padded[i : i + n] for n in (3, 4) for i in range(len(padded) - n + 1))
        terms.update(tuple(words[i : i + n]) for n in (1, 2) for i in range(len(words) - n + 1))
        assert sorted(found.repeats[found.rows == row]) == sorted(terms.values())
        every |= terms.keys()
    assert len(set(found.terms)) == len(every)


def test_hashes_stay_as_saved_models_know_them():
    terms = count_terms(["Größe 12, 很好 😀 हिन्दी"], True).terms
    assert zlib.crc32(terms.astype("<u4")) == 4162240796


@pytest.mark.parametrize(
    ("word", "sentence"),
    [
        ("好吃", "这家店很好吃。"),
        ("おいしい", "とてもおいしいです"),
        ("อร่อย", "อาหารอร่อยมาก"),
        ("अच्छा", "यह अच्छा।"),
        ("جيد", "هذا جيد، شكرا"),
        ("хорошо", "Очень ХОРОШО!"),
        ("café", "CAFE\u0301\xa0noir"),
        ("😀", "nice😀😀"),
    ],
)
def test_a_word_is_found_in_any_script(word, sentence):
    assert terms_of(word) < terms_of(sentence)


def test_only_the_start_of_a_huge_text_is_read():
    assert terms_of("a " * LONGEST_TEXT + "end") == terms_of("a a")


def test_components_depend_on_neither_threads_nor_other_rows():
    X = {"t": sentences(600)}
    with threadpool_limits(1):
        alone = TabularEncoder(text="t").fit_transform(X)
    encoder = TabularEncoder(text="t").fit(X)
    assert alone.shape == (600, 65)
    np.testing.assert_array_equal(encoder.transform(X), alone)
    np.testing.assert_array_equal(encoder.transform({"t": X["t"][7:8]}), alone[7:8])


@pytest.mark.parametrize(
    ("texts", "width"),
    [([None] * 9, 0), (["same"] * 9, 0), (["one"], 0), (["a", "bc", None], 1), (["x", "y"] * 9, 2)],
)
def test_text_with_little_in_it_gives_few_columns(texts, width):
    encoder = TabularEncoder(text="t").fit({"t": texts})
    encoded = encoder.transform({"t": ["x", "never seen", None]})
    assert encoded.shape == (3, width)
    assert np.isfinite(encoded).all()


def test_features_have_names_of_their_own_and_know_their_column():
    rng = np.random.default_rng(0)
    X = {"t": sentences(40), "t:0": rng.random(40), "e": rng.random((40, 20)), "e[0]": range(40)}
    encoder = TabularEncoder(text="t", numeric="e").fit(X)._encoder
    sources = Counter(encoder.sources(number.column) for number in encoder.numbers)
    assert sources == {("t",): 41, ("t:0",): 1, ("e",): 20, ("e[0]",): 1}


def test_a_summary_keeps_only_a_sample_of_texts_and_lists():
    data = dataset_of({"x": range(400)}, np.zeros(400))
    extra = {"t": typed(sentences(400))[1]["t"], "e": np.ones((400, 3), np.float32)}
    data = type(data)(data.table.with_columns(extra), data.y)
    columns = [NumberColumn("x"), TextColumn("t"), ListColumn("e", length=3)]
    summary = Summary.of(columns, False, 0.1, 0, 0, data)
    assert [column.name for column, own in summary.columns.items() if own is not None] == ["x"]


def scores_of(texts, y, folds, weights=None):
    schema, table = typed(texts)
    weights = np.ones(len(y)) if weights is None else weights
    (learned,) = text.fit_scores(schema, encoder_for(schema, table), table, y, weights, folds)
    return learned, table


def test_a_score_is_weighted_ridge_regression():
    rng, texts = np.random.default_rng(0), sentences(200)
    y, weights = rng.normal(size=(200, 2)), rng.uniform(0.5, 1.5, 200)
    learned, table = scores_of(texts, y, np.arange(200) % 5, weights)
    kept = learned.derivation
    sparse = Vocabulary(True, kept.terms, kept.idf).tf_idf(count_terms(texts, True))
    x, centred = csr_array(sparse).toarray(), y - np.average(y, 0, weights)
    ridge = Ridge(2, fit_intercept=False).fit(x, centred, weights / weights.mean())
    np.testing.assert_allclose(kept.columns(table).T, ridge.predict(x), atol=2e-3)


@pytest.mark.parametrize(("n_folds", "outputs", "budget"), [(5, 1, 10**6), (11, 40, 15_000)])
def test_no_target_leaks_into_a_score(n_folds, outputs, budget, monkeypatch):
    monkeypatch.setattr(text, "_SCORE_SAMPLE", budget)
    texts, folds = sentences(200, 30), np.arange(200) % n_folds
    y = np.random.default_rng(0).normal(size=(200, outputs))
    changed = np.where(folds[:, None] == 2, 5 - y, y)
    first, second = (scores_of(texts, each, folds)[0].columns for each in (y, changed))
    np.testing.assert_array_equal(first(2), second(2))
    for held in 0, None:
        is_same = (first(held) == second(held)).all(axis=0)
        assert is_same[folds == 2].all()
        assert not is_same[folds == 1].any()
