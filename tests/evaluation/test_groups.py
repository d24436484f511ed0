import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsRegressor

from briskmlp import DataWarning, evaluate
from briskmlp._evaluation.groups import likely_group
from briskmlp._table.containers import raw_table
from briskmlp._table.dataset import Dataset
from briskmlp._table.inference import infer_schema

RNG = np.random.default_rng(0)
UNIT = RNG.permutation(np.repeat(np.arange(100), 6))
NOISE = RNG.normal(size=(600, 3))
ALIKE = RNG.normal(size=(100, 3))[UNIT] + NOISE / 10
EFFECT = RNG.normal(size=100)[UNIT] + RNG.normal(size=600) / 2
CODES = [f"k{unit}" for unit in UNIT]


@pytest.mark.parametrize(
    ("name", "values", "features", "y", "is_group"),
    [
        ("kennel", CODES, ALIKE, EFFECT, True),
        ("kennel", UNIT, ALIKE, EFFECT > 0, True),
        ("Subject #", UNIT, NOISE, EFFECT, True),
        ("subject", CODES, ALIKE, RNG.normal(size=600), False),  # the target does not follow it
        ("city", CODES, NOISE, EFFECT, False),  # an ordinary category
        ("age", UNIT, UNIT[:, None] + NOISE, UNIT + EFFECT, False),  # a quantity
    ],
)
def test_a_group_is_told_from_an_ordinary_feature(name, values, features, y, is_group):
    raw = raw_table(pl.DataFrame(features).with_columns(pl.Series(name, values)))
    data = Dataset((schema := infer_schema(raw)).read(raw), y)
    assert likely_group(raw, schema, data, y.dtype == bool) == (name if is_group else None)


def test_evaluate_keeps_the_warning_that_it_raises():
    X = pl.DataFrame(ALIKE).with_columns(subject=UNIT)
    with pytest.warns(DataWarning, match="with whole groups held out.*groups='subject'") as raised:
        result = evaluate(KNeighborsRegressor(), X, EFFECT)
    assert result.warnings == tuple(str(each.message) for each in raised)
    assert {each.filename for each in raised} == {__file__}
