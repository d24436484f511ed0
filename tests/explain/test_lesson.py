import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskmlp import MLPClassifier, MLPRegressor, trace
from briskmlp._explain.lesson import first_steps, record_run
from briskmlp._explain.problems import BUILT_IN


def model_for(problem, **changes):
    kind = MLPClassifier if problem.is_classification else MLPRegressor
    return kind(**problem.settings | changes, random_state=0)


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_problem_is_learned(name):
    problem = BUILT_IN[name]()
    lesson = record_run(model_for(problem), problem)
    first, *_, last = lesson.snapshots
    assert (first.epoch, last.epoch) == (0, problem.settings["max_iter"])
    assert lesson.model.score(problem.x, problem.y) > 0.95
    assert last.loss == pytest.approx(trace(lesson.model, problem.x, problem.y).loss_mean)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_the_steps_are_those_of_the_run(solver):
    problem = BUILT_IN["spiral"]()
    model = model_for(problem, solver=solver, batch_size=50, max_iter=2)
    steps = list(first_steps(model, problem, 100))
    assert [len(rows) for rows, _ in steps] == [50, 50, 50, 30] * 2
    fitted = record_run(model, problem).model
    assert_allclose(steps[-1][1].after.coefs[0], fitted.coefs_[0], rtol=0, atol=1e-12)


def test_contributions_add_up_to_the_curve():
    problem = BUILT_IN["sine"]()
    lesson = record_run(model_for(problem, max_iter=3), problem)
    last, curve = lesson.snapshots[-1], lesson.model.predict(lesson.view.grid)
    assert_allclose(last.surface[:, 0], curve, atol=1e-12)
    assert_allclose(np.sum(last.contributions, 1) + lesson.model.intercepts_[1], curve, atol=1e-12)
