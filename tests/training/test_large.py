"""Shards, windows and the planning of rounds."""

import itertools
import math

import numpy as np
import pytest

from briskmlp._engine.rows import Rows
from briskmlp._training import disk, rounds
from briskmlp._training.recipe import Recipe
from briskmlp._training.shards import Shard, to_records


def numbered_records(start, stop):
    numbers = np.arange(start, stop)
    rows = Rows.of(numbers[:, None], numbers, numbers + 1.0, dtype=np.float32)
    return to_records(rows, numbers % 6 - 1, np.random.default_rng(start))


@pytest.mark.parametrize("rows", [6, 36, 101])
def test_each_pass_visits_every_row_outside_the_fold_once(rows):
    shard = Shard.of(numbered_records(0, rows), np.random.default_rng(0))
    numbers = shard.rows.x[:, 0]
    assert np.array_equal(shard.rows.y[:, 0], numbers)
    assert np.array_equal(shard.rows.weights, numbers + 1)
    wanted = [number for number in range(rows) if number % 6 != 3]
    order = np.concatenate([shard.order(2, 7 * i, 7, (0,)) for i in range(len(wanted))])
    passes = numbers[order].reshape(7, -1)
    assert all(sorted(one) == wanted for one in passes)
    assert len(np.unique(passes, axis=0)) > 1


def test_windows_share_out_the_rows_and_each_spans_a_sorted_source(monkeypatch):
    monkeypatch.setattr(disk, "WINDOW_BYTES", 100_000)
    cuts = itertools.pairwise([0, 1, 9000, 9003, 40_000])
    with disk.on_disk((numbered_records(*cut) for cut in cuts), 1) as parts:
        workers = parts.deal(0, 40_000, [])
        windows = [workers._shard(workers._window_for(round_)).rows.x[:, 0] for round_ in range(8)]
    assert np.array_equal(np.sort(np.concatenate(windows)), np.arange(40_000))
    for window in windows:
        assert (window < 9000).mean() == pytest.approx(9000 / 40_000, abs=0.005)


def walk(planner, clock=None, seconds_for_all=0.0):
    taken = []
    while not planner.is_over:
        stretch = planner.stretch()
        if clock:
            clock[0] += sum(0.001 + r.effort * (r.end - r.start) * seconds_for_all for r in stretch)
        planner.record(stretch)
        taken += stretch
    return taken


def test_rounds_cover_the_schedule_and_resume_where_they_stopped():
    taken = walk(rounds.RoundPlanner(1000, 24, 0.5, 1e-4, math.inf))
    assert (taken[0].start, taken[-1].end, len(taken) % 24) == (0, 1, 0)
    assert all(one.end == following.start for one, following in itertools.pairwise(taken))
    assert sum(round_.steps(Recipe((), 12_346, 1, 0.1)) for round_ in taken) == 6173
    resumed = rounds.RoundPlanner(1000, 24, 0.5, 1e-4, math.inf)
    resumed.record(taken[:58])
    assert walk(resumed) == taken[58:]


@pytest.mark.parametrize(("needed", "expected"), [(2, 2), (30, 10), (3000, 10)])
def test_a_deadline_shortens_the_run_but_not_the_schedule(monkeypatch, needed, expected):
    clock = [0.0]
    monkeypatch.setattr(rounds, "working_time", lambda: clock[0])
    taken = walk(rounds.RoundPlanner(200, 24, 1.0, 4e-5, 10.0), clock, needed)
    assert taken[-1].end == pytest.approx(1, abs=0.01)
    assert clock[0] == pytest.approx(expected, abs=0.4)
