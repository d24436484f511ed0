"""Shapley values by their definition, from the model's predictions for every coalition."""

import math

import numpy as np

from briskmlp._shapley.values import explained_outputs
from briskmlp._table.table import Table


def shapley_weights(count):
    """Both (coalitions, columns): who is in each, and its worth's weight in each column's value."""
    is_in = np.arange(2**count)[:, None] >> np.arange(count) & 1 == 1
    by_size = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    return is_in, np.where(is_in, 1, -1) * by_size[is_in.sum(axis=1, keepdims=True) - is_in]


def exact_values(model, table, background, forward):
    """(rows, the table's columns, outputs)."""
    count, starts = len(table.columns), np.arange(background.height)
    (is_in, weights), both = shapley_weights(count), Table.joined([background, table])
    values = []
    for row in range(background.height, both.height):
        columns = {
            name: both[name][np.where(is_in[:, [at]], row, starts).ravel()]
            for at, name in enumerate(table.columns)
        }
        outputs = explained_outputs(model, Table(columns, 2**count * len(starts)), forward)
        values.append(weights.T @ outputs.reshape(2**count, len(starts), -1).mean(axis=1))
    return np.array(values)


def relative_error(values, exact):
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))
