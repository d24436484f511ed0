"""Fitting the columns of free text: components of its TF-IDF, and ridge scores of the target."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.utils.extmath import randomized_svd

from ..._arrays import Array
from ..._engine.threads import serial_blas
from ..._model.encoder import Encoder
from ..._table.cells import Objects
from ..._table.disclosure import FEWEST_ROWS
from ..._table.features import fit_number, smooth_number
from ..._table.schema import Schema
from ..._table.table import Table
from ..search import Learned
from .projection import TextProjection, Vocabulary, count_terms, in_blocks, lengths_of

_SHORT = 100  # characters on average; up to here, runs of characters are terms too
_CHARACTER_WEIGHT = 0.5  # as a word holds many runs
_COMPONENTS, _COMPONENT_TERMS = 64, 2**13
_COMPONENT_SPREAD = 0.35  # their root mean square; at 1 they would drown the other columns
_NEGLIGIBLE = 1e-3  # of the largest singular value
_SCORE_TERMS, _MOST_SCORES = 2**16, 32
_PENALTY, _ITERATIONS = 2.0, 12
# Terms, counted over the texts that are fitted on. More rows than hold so many are sampled.
_COMPONENT_SAMPLE, _SCORE_SAMPLE = 2_000_000, 8_000_000
_SOLVED_TOGETHER = 40  # right-hand sides


def with_text(encoder: Encoder, schema: Schema, table: Table) -> Encoder:
    """Add to an encoder the components and the length of each text column."""
    for column in (column.name for column in schema.used if column.kind == "text"):
        texts = table[column]
        rows, vocabulary, matrix = _fit_tf_idf(texts, _COMPONENT_TERMS, _COMPONENT_SAMPLE)
        loadings = _components(matrix)
        parts = [f"{column}:{at}" for at in range(loadings.shape[1])] + [f"{column}:length"]
        names = schema.new_names(encoder.derived, parts)
        values = (matrix @ loadings.astype(np.float32)).T.astype(np.float64)
        scale = math.sqrt(values.var(axis=1).mean()) / _COMPONENT_SPREAD if len(values) else 0.0
        numbers = [smooth_number(*each, scale) for each in zip(names, values, strict=False)]
        lengths = texts.per_row(lengths_of(texts.values))[rows]
        numbers.append(fit_number(names[-1], np.log1p(lengths)))
        share = float(table.missing(column).mean())
        if varied := tuple(replace(n, missing_share=share) for n in numbers if n):
            projection = TextProjection(column, names, *vocabulary, loadings)
            derived = (*encoder.derived, projection)
            encoder = Encoder(encoder.numbers + varied, encoder.categories, derived)
    return encoder


def _fit_tf_idf(
    texts: Objects, most_terms: int, budget: int
) -> tuple[Array, Vocabulary, csr_array]:
    """A sample of the rows, the commonest terms that three of them hold, and their TF-IDF."""
    lengths = texts.per_row(lengths_of(texts.values))
    characters = bool(lengths.sum() <= _SHORT * np.count_nonzero(lengths))
    order = np.random.default_rng(0).permutation(len(texts))
    sizes = np.cumsum(10 + lengths[order] * (2.4 if characters else 0.4))  # about their terms
    rows = np.sort(order[sizes <= budget])
    blocks = [count_terms(b, characters) for b in in_blocks(texts.to_array()[rows].tolist())]
    terms, holders = np.unique(np.concatenate([b.terms for b in blocks]), return_counts=True)
    count = min(most_terms, int((holders >= FEWEST_ROWS).sum()))
    kept = np.sort(np.argsort(-holders, kind="stable")[:count])
    idf = (1 + np.log(len(rows) / holders[kept])) * _CHARACTER_WEIGHT ** (terms[kept] % 2)
    vocabulary = Vocabulary(characters, terms[kept], idf.astype(np.float32))
    parts = [csr_array(vocabulary.tf_idf(block), (block.height, count)) for block in blocks]
    return rows, vocabulary, vstack(parts, "csr")


def _components(matrix: csr_array) -> Array:
    """The leading right singular vectors, as float16 (terms, components)."""
    if not matrix.nnz:
        return np.zeros((0, 0), np.float16)
    with serial_blas():
        _, sizes, vectors = randomized_svd(
            matrix, min(_COMPONENTS, *matrix.shape), n_iter=3, random_state=0
        )
    return np.ascontiguousarray(vectors[sizes > _NEGLIGIBLE * sizes[0]].T, np.float16)


def fit_scores(
    schema: Schema, encoder: Encoder, table: Table, y: Array, weights: Array, folds: Array
) -> list[Learned]:
    """Fit a ridge regression of `y` (rows, outputs) on many terms of each text column.

    The components keep what is common in the texts; a score keeps the rare word that matters.
    """
    if y.shape[1] > _MOST_SCORES:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (y.shape[1], _MOST_SCORES))
        y = np.einsum("ro,os->rs", y, signs)
    # Every pair of folds is left out of one regression, so many folds are merged into fewer.
    n_groups = min(int(folds.max()) + 1, 8 if y.shape[1] <= 4 else 5)
    learned: list[Learned] = []
    for column in (column.name for column in schema.used if column.kind == "text"):
        parts = [f"{column}:score" + f" {at + 1}" * (y.shape[1] > 1) for at in range(y.shape[1])]
        names = schema.new_names([*encoder.derived, *(e.derivation for e in learned)], parts)
        if n_groups > 2:
            found = _scores(column, names, table[column], y, weights, folds % n_groups, n_groups)
            learned += [found] if found else []
    return learned


def _scores(
    column: str,
    names: tuple[str, ...],
    texts: Objects,
    y: Array,
    weights: Array,
    groups: Array,
    n_groups: int,
) -> Learned | None:
    rows, vocabulary, matrix = _fit_tf_idf(texts, _SCORE_TERMS, _SCORE_SAMPLE)
    if not matrix.nnz:
        return None
    # No row is in group `n_groups`, so leaving that out leaves out nothing.
    pairs = [*itertools.combinations(range(n_groups + 1), 2), (n_groups, n_groups)]
    left_out = np.array([np.isin(groups[rows], pair) for pair in pairs]).T
    shares = np.where(left_out, 0, weights[rows, None] / weights.mean()).astype(np.float32)
    step = max(1, _SOLVED_TOGETHER // len(names))
    coefficients = np.concatenate(  # (terms, pairs, outputs)
        [_ridge(matrix, y[rows], shares[:, at : at + step]) for at in range(0, len(pairs), step)], 1
    )
    pair_of = np.empty((n_groups + 1, n_groups + 1), int)
    for at, (a, b) in enumerate(pairs):
        pair_of[a, b] = pair_of[b, a] = at
    np.fill_diagonal(pair_of, pair_of[n_groups].copy())
    scores = np.empty((n_groups + 1, len(names), len(y)), np.float32)
    is_whole = len(rows) == len(y)
    for group in range(n_groups):
        own = np.flatnonzero(groups == group)
        theirs = coefficients[:, pair_of[group]].reshape(len(coefficients), -1)
        for some, part in [(own, matrix[own])] if is_whole else _tf_idf(vocabulary, texts, own):
            scores[:, :, some] = (part @ theirs).T.reshape(n_groups + 1, len(names), len(some))
    largest = np.finfo(np.float16).max
    loadings = coefficients[:, -1].clip(-largest, largest).astype(np.float16)
    projection = TextProjection(column, names, *vocabulary, loadings)
    return Learned(projection, lambda fold: scores[-1 if fold is None else fold % n_groups])


def _tf_idf(
    vocabulary: Vocabulary, texts: Objects, rows: Array
) -> Iterator[tuple[Array, csr_array]]:
    """Some of `rows` at a time, with their TF-IDF."""
    for block in in_blocks(texts[rows].to_array().tolist()):
        sparse = vocabulary.tf_idf(count_terms(block, vocabulary.characters))
        yield rows[: len(block)], csr_array(sparse, (len(block), len(vocabulary.terms)))
        rows = rows[len(block) :]


def _ridge(x: csr_array, y: Array, shares: Array) -> Array:
    """Solve (XᵀSX + penalty) w = XᵀS(y - mean) by conjugate gradients: (terms, fits, outputs).

    `shares` (rows, fits) are the rows' weights S in each fit.
    """
    s, tiny = shares[:, :, None], np.float32(1e-30)
    mean = (s * y[:, None]).sum(axis=0) / (s.sum(axis=0) + tiny)
    residual = x.T @ (s * (y[:, None] - mean)).reshape(len(y), -1).astype(np.float32)
    s = np.repeat(shares, y.shape[1], axis=1)
    w, direction = np.zeros_like(residual), residual.copy()
    size = np.einsum("tk,tk->k", residual, residual)
    for _ in range(_ITERATIONS):
        image = x.T @ (s * (x @ direction)) + np.float32(_PENALTY) * direction
        step = size / (np.einsum("tk,tk->k", direction, image) + tiny)
        w += step * direction
        residual -= step * image
        size, previous = np.einsum("tk,tk->k", residual, residual), size
        direction = residual + size / (previous + tiny) * direction
    return w.reshape(len(w), shares.shape[1], y.shape[1])
