"""Deciding which rows of a piece are test rows, with no look at the other pieces."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._errors import InputError
from ..._estimators.tabular.in_parts import group_numbers
from ..._evaluation.dataset import time_values
from ..._evaluation.splits import TEST_SIZE
from ..._files.pieces import Outline, Piece
from ..._table.columns import Column
from ..._training.sharded.learner import Parts
from .. import inputs
from ..train import Request
from .sources import IsTest, survey


@dataclass(frozen=True)
class Rule:
    is_test: IsTest | None  # None when the test rows are in another file
    how: str
    time: Column | None = None


def rule_for(request: Request, pieces: Parts, outline: Outline) -> Rule:
    share = request.test_size or TEST_SIZE
    if request.test is not None:
        return Rule(None, "")
    if group := inputs.column_named(request.group, outline.names, "--group"):
        return Rule(partial(_by_group, group, share, request.seed), "by whole groups")
    if name := inputs.column_named(request.time, outline.names, "--time"):
        found = survey(pieces, outline, None, request)
        column = found.table.with_spelling([found.table.spellings[name]])[0]
        times = np.sort(time_values(found.drawn_rows[name], "--time"))
        if not len(earlier := times[times < times[-1]]):
            raise InputError("Holding out rows to score on takes at least 2 different times.")
        last = earlier[min(max(round((1 - share) * len(times)) - 1, 0), len(earlier) - 1)]
        return Rule(partial(_by_time, column, last), "as the latest", column)
    return Rule(partial(_at_random, share, request.seed), "at random")


def _at_random(share: float, seed: int, position: int, piece: Piece) -> Array:
    rng, rows = np.random.default_rng([seed, position, 4]), piece.cells.height
    return rng.permutation(rows) < math.floor(round(share * rows, 6) + rng.random())


def _by_group(name: str, share: float, seed: int, position: int, piece: Piece) -> Array:
    # Folds take the same numbers with the seed 0.
    return group_numbers(piece.column(name), seed + 1) / 2**64 < share


def _by_time(column: Column, last: Any, position: int, piece: Piece) -> Array:
    return time_values(piece.typed([column]).to_series(), "--time") > last
