"""Shorthands for tests that look below the estimators."""

import numpy as np

from briskmlp._table.cells import Objects
from briskmlp._table.containers import raw_table
from briskmlp._table.dataset import Dataset
from briskmlp._table.inference import infer_schema


def schema_of(X, **overrides):
    return infer_schema(raw_table(X), **overrides)


def table_of(X, schema=None):
    return (schema or schema_of(X)).read(raw_table(X))


def dataset_of(X, y, schema=None, **more):
    return Dataset(table_of(X, schema), np.asarray(y), row_numbers=np.arange(len(y)), **more)


def listed(values):
    """One of a table's columns as a list, with None for missing."""
    array = values.to_array() if isinstance(values, Objects) else values
    return [None if value != value else value for value in array.tolist()]
