"""Making room in an ensemble for new levels and wider ranges, with no prediction changed."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .._kernels.codes import LEVEL_OUTPUTS
from .._model.encoder import Encoder
from .._model.ensemble import Ensemble
from .._network.architecture import Network, level_width
from .._table import disclosure
from .._table.features import Category, Number
from .._table.table import Table

_FIRST_SCALE = 1.0  # of a new input, whose weights start at 0


def grown(ensemble: Ensemble, table: Table, fixed: Collection[str]) -> Ensemble:
    """The ensemble with a code for each new level of `table`, but in the `fixed` columns."""
    old = ensemble.encoder
    own = {(number.column, number.part) for number in old.underived.numbers}
    numbers = (_wider(n, table) if (n.column, "value") in own else n for n in old.numbers)
    categories = (c if c.column in fixed else _with_levels(c, table) for c in old.categories)
    encoder = replace(old, numbers=tuple(numbers), categories=tuple(categories))
    networks = tuple(_with_codes(network, old, encoder) for network in ensemble.networks)
    return replace(ensemble, encoder=encoder, networks=networks)


def _wider(number: Number, table: Table) -> Number:
    values = np.sort(table[number.column]).astype(np.float64)
    is_outside = (values < number.low) | (values > number.high)
    if number.part != "value" or not is_outside.any():
        return number
    known = [number.low, number.high] * disclosure.FEWEST_ROWS
    low, high = disclosure.outer_range(np.sort(np.append(values[is_outside], known)))
    return replace(number, low=low, high=high)


def _with_levels(category: Category, table: Table) -> Category:
    """The category with a code for each new level that enough rows have to be named."""
    if category.part != "value":
        return category
    counts = table[category.column].counts()
    new = [
        v for v, n in counts.items() if v not in category.code_of and n >= disclosure.FEWEST_ROWS
    ]
    new.sort(key=lambda level: (level is not None, level))
    return replace(category, levels=(*category.levels, *new))


def _with_codes(network: Network, old: Encoder, new: Encoder) -> Network:
    """The same function for more codes: each new one acts as an unseen level did."""
    if not old.categories:
        return network
    embedding, parameters = network.architecture.embedding, dict(network.parameters)
    assert embedding
    limit, weights, scales = embedding.one_hot_limit, parameters["weights.0"], parameters["scales"]
    end, levels = embedding.width, tuple(category.n_codes for category in new.categories)
    limit = max(limit, *levels) if limit > LEVEL_OUTPUTS else limit  # a plain network stays so
    for at in reversed(range(len(old.categories))):
        before, after = old.categories[at], new.categories[at].n_codes
        width, codes = level_width(before.n_codes, limit), before.n_codes
        start, vectors = end - width, parameters.get(f"levels.{at}", np.eye(codes, width))
        if after > codes:
            unseen = vectors[0] * bool(before.pooled)
            vectors = np.vstack([vectors, *[unseen] * (after - codes)])  # (codes, inputs)
            block, own = weights[start:end], scales[start:end]
            if after <= limit:  # one-hot, with a row of weights each
                block = (vectors * own) @ block
                if after == 2:  # which has only the indicator of code 0
                    parameters["biases.0"] = parameters["biases.0"] + block[1]
                    block = block[:1] - block[1]
                own = np.full(len(block), _FIRST_SCALE)
            else:
                more = LEVEL_OUTPUTS - width
                parameters[f"levels.{at}"] = np.pad(vectors, ((0, 0), (0, more)))
                block = np.pad(block, ((0, more), (0, 0)))
                own = np.pad(own, (0, more), constant_values=_FIRST_SCALE)
            weights = np.concatenate([weights[:start], block, weights[end:]])
            scales = np.concatenate([scales[:start], own, scales[end:]])
        end = start
    embedding = replace(embedding, levels=levels, one_hot_limit=limit)
    widths = (embedding.width, *network.architecture.widths[1:])
    parameters |= {"weights.0": weights, "scales": scales}
    return Network(
        replace(network.architecture, widths=widths, embedding=embedding),
        {name: values.astype(np.float32) for name, values in parameters.items()},
    )
