"""Making room in an ensemble for new levels, ranges and gaps, with no prediction changed."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.codes import LEVEL_OUTPUTS
from .._model.encoder import Encoder
from .._model.ensemble import Ensemble
from .._network.architecture import Network, level_width
from .._table import disclosure
from .._table.features import Category, Number
from .._table.table import Table
from .recipe import PLAIN_LEVELS

_FIRST_SCALE = 1.0  # of a new input, whose weights start at 0
_MOST_SETS_OF_HASHES = 20  # an unseen level matches each by a small chance


def grown(ensemble: Ensemble, table: Table, fixed: Collection[str]) -> Ensemble:
    """The ensemble with a code for each new level of `table`, but in the `fixed` columns.

    Its encoder then finds nothing in these rows that is unlike training.
    """
    old = ensemble.encoder
    embeddings = [network.architecture.embedding for network in ensemble.networks]
    if not all(embeddings):  # such a network reads a code as a number
        fixed = [category.column for category in old.categories]
    is_plain = any(each and each.one_hot_limit > LEVEL_OUTPUTS for each in embeddings)
    own = {(number.column, number.part) for number in old.underived.numbers}
    numbers = (_wider(n, table) if (n.column, "value") in own else n for n in old.numbers)
    categories = (
        c if c.column in fixed else _with_levels(c, table, is_plain) for c in old.categories
    )
    encoder = _with_gaps(replace(old, numbers=tuple(numbers), categories=tuple(categories)), table)
    networks = tuple(_with_codes(network, old, encoder) for network in ensemble.networks)
    return replace(ensemble, encoder=encoder, networks=networks)


def _wider(number: Number, table: Table) -> Number:
    if number.part != "value":
        return number
    low, high = disclosure.widened_range(number.low, number.high, table[number.column])
    return replace(number, low=low, high=high)


def _with_gaps(encoder: Encoder, table: Table) -> Encoder:
    """The encoder with these rows' share of missing values, where that is far above its own."""
    found = encoder.gaps(table.missing_counts(), table.height) if table.height > 1 else []
    shares = {warning.column: warning.rows / table.height for warning in found}

    def raised(feature: Any) -> Any:
        share = shares.get(encoder.sources(feature.column)[0], feature.missing_share)
        return replace(feature, missing_share=share)

    numbers, categories = (tuple(map(raised, own)) for own in (encoder.numbers, encoder.categories))
    return replace(encoder, numbers=numbers, categories=categories)


def _with_levels(category: Category, table: Table, is_plain: bool) -> Category:
    """The category with a code for each level that enough rows have, and a hash for other new ones.

    A level that was pooled leaves the pool. The codes that there are keep their numbers.
    """
    if category.part != "value":
        return category
    counts, pool = table[category.column].counts(), category.levels[: category.pooled]
    staying = pool[:1]  # so that the pool keeps its code
    coded = {*staying, *category.code_of.keys() - pool}
    new = [v for v, rows in counts.items() if v not in coded and rows >= disclosure.FEWEST_ROWS]
    new.sort(key=lambda level: (-counts[level], level is not None, level))
    new = new[:PLAIN_LEVELS] if is_plain else new  # each is an input of its own there
    added = set(new)
    pool = tuple(level for level in pool if level not in added)
    levels = (*pool, *category.levels[category.pooled :], *new)
    hashes = category.rare_hashes
    if rare := [level for level in counts.keys() - added if not category.was_seen(level)]:
        recent = (*hashes[1:], disclosure.short_hashes(rare))
        hashes = hashes[:1] + recent[1 - _MOST_SETS_OF_HASHES :]
    return replace(category, levels=levels, pooled=len(pool), rare_hashes=hashes)


def _with_codes(network: Network, old: Encoder, new: Encoder) -> Network:
    """The network with inputs for more codes, each of which acts as an unseen level did."""
    if [c.n_codes for c in old.categories] == [c.n_codes for c in new.categories]:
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
