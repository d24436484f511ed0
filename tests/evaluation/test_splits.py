import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from briskmlp import InputError
from briskmlp._evaluation.splits import split_rows
from briskmlp._table.containers import raw_table
from briskmlp._table.dataset import Dataset
from briskmlp._table.table import Table
from briskmlp._table.times import time_column, times_of
from tests.tables import dataset_of

seeded = settings(derandomize=True, max_examples=60, deadline=None)
columns = st.lists(st.integers(0, 7), min_size=2, max_size=40).map(np.array)
shares, folds = st.floats(0.01, 0.99), st.none() | st.integers(2, 4)


def rows(y, **more):
    return Dataset(Table({}, len(y)), y, **more)


def test_classes_keep_their_shares_and_the_seed_decides():
    data = rows(np.repeat([0, 1, 2], [900, 90, 10]))
    ((_, test),) = split_rows(data, True, None, None, 0)
    assert np.bincount(data.y[test]).tolist() == [180, 18, 2]
    for _, fold in split_rows(data, True, None, 5, 0):
        assert np.bincount(data.y[fold]).tolist() == [180, 18, 2]
    assert np.array_equal(test, next(iter(split_rows(data, True, None, None, 0)))[1])
    assert not np.array_equal(test, next(iter(split_rows(data, True, None, None, 1)))[1])


@seeded
@given(columns, shares)
def test_a_holdout_leaves_every_class_a_row_to_learn_from(y, share):
    ((train, test),) = split_rows(rows(y), True, share, None, 0)
    assert len(train)
    assert len(test)
    assert sorted([*train, *test]) == list(range(len(y)))
    assert set(y[train]) == set(y) or len(set(y)) == len(y)


@seeded
@given(columns, shares, folds)
def test_no_group_is_on_both_sides(groups, share, cv):
    data = rows(np.arange(len(groups)) % 2, groups=groups)
    if len(set(groups)) < (cv or 2):
        with pytest.raises(InputError, match="groups"):
            split_rows(data, True, share, cv, 0)
        return
    split = list(split_rows(data, True, share, cv, 0))
    assert len(split) == (cv or 1)
    for train, test in split:
        assert min(len(train), len(test)) > 0
        assert not set(groups[train]) & set(groups[test])


def test_groups_are_dealt_in_proportion():
    groups = np.repeat(np.arange(200), np.arange(200) % 9 + 1)
    data = rows((groups < 20).astype(int), groups=groups)
    ((_, test),) = split_rows(data, True, 0.25, None, 0)
    assert len(test) / len(data) == pytest.approx(0.25, abs=0.01)
    assert data.y[test].mean() == pytest.approx(data.y.mean(), abs=0.03)


@seeded
@given(columns, shares, folds)
def test_training_is_always_before_the_test(times, share, cv):
    data = rows(np.zeros(len(times)), times=times)
    if len(set(times)) <= (cv or 1):
        with pytest.raises(InputError, match="different times"):
            split_rows(data, False, share, cv, 0)
        return
    split = list(split_rows(data, False, share, cv, 0))
    assert len(split) == (cv or 1)
    assert all(times[train].max() < times[test].min() for train, test in split)


@pytest.mark.parametrize(
    "texts", [["2024-Q1", "2023-Q4"], ["1 Feb 2024", "20 Mar 2023"], ["10", "9"]]
)
def test_times_as_text_sort_by_their_meaning(texts):
    raw = raw_table({"when": texts})
    later, earlier = times_of(raw, time_column(raw, "when", "time"), "time")
    assert earlier < later


def test_rows_that_are_equal_by_chance_are_split_like_any_others():
    x, y = np.random.default_rng(0).integers(8, size=(2, 500))
    split = split_rows(dataset_of({"x": x.astype(float)}, y), True, None, None, 0)
    assert (split.warnings, (split.parts == 0).sum()) == ([], 100)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("do_groups_last", [True, False])
def test_with_times_and_groups_later_rows_of_other_groups_are_scored(cv, do_groups_last):
    times = np.arange(600.0)
    groups = np.arange(600) % 30 if do_groups_last else np.arange(600) // 7
    data = Dataset(Table({}, 600), np.zeros(600), groups=groups, times=times)
    for train, test in split_rows(data, False, None, cv, 0):
        assert times[train].max() < times[test].min()
        assert not set(groups[train]) & set(groups[test])
        assert len(test) >= (40 if do_groups_last else 110)
