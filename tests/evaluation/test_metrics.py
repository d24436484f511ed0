import numpy as np
import pytest
from scipy.special import expit, ndtr, ndtri, softmax
from sklearn import metrics

from briskmlp._evaluation.outcomes import LEVELS, Outcomes, Threshold
from briskmlp._evaluation.result import score


def scored(truth, network, labels=None, rivals=None, **more):
    return score(
        [Outcomes(truth, {"network": network, **(rivals or {})}, labels, **more)], None, ""
    )


def two_classes(rng, rows):
    chance = expit(rng.normal(0, 2, rows))
    return (rng.random(rows) < chance).astype(int), np.c_[1 - chance, chance]


def values(rng, rows):
    signal = rng.normal(0, 2, rows)
    return signal + rng.normal(size=rows), signal


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_class_metrics_match_scikit_learn(classes, weighted):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(classes, size=200), rng.random(200) if weighted else None
    chances = softmax(rng.integers(2, size=(200, classes)) + np.eye(classes)[truth] / 2, 1)
    found = scored(truth, chances, range(classes), weights=weights, rebalanced=True).metrics
    ranked, answers = chances[:, 1] if classes == 2 else chances, chances.argmax(1)
    assert found == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, answers, sample_weight=weights),
            "log_loss": metrics.log_loss(truth, chances, sample_weight=weights),
            "roc_auc": metrics.roc_auc_score(
                truth, ranked, sample_weight=weights, multi_class="ovr"
            ),
            "balanced_accuracy": metrics.balanced_accuracy_score(
                truth, answers, sample_weight=weights
            ),
        }
    )


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_value_metrics_match_scikit_learn_at_any_scale(scale):
    rng = np.random.default_rng(0)
    (truth, guess), weights = values(rng, 100), rng.random(100)
    result = scored(truth * scale, guess * scale, weights=weights)
    assert list(result.metrics.values()) == pytest.approx(
        [
            scale * metrics.root_mean_squared_error(truth, guess, sample_weight=weights),
            scale * metrics.mean_absolute_error(truth, guess, sample_weight=weights),
            metrics.r2_score(truth, guess, sample_weight=weights),
        ],
        abs=0,
        rel=1e-9,
    )
    for name, (low, high) in result.intervals["network"].items():
        assert low < result.metrics[name] < high


@pytest.mark.parametrize(("draw", "labels"), [(two_classes, [0, 1]), (values, None)])
@pytest.mark.parametrize("copies", [1, 5])
def test_intervals_hold_the_truth_95_times_in_100(draw, labels, copies):
    """Also where each row is repeated, if the copies are known to be one unit."""
    rng = np.random.default_rng(0)
    exact, units = scored(*draw(rng, 300_000), labels).metrics, np.arange(100).repeat(copies)
    held = dict.fromkeys(exact, 0.0)
    for _ in range(400):
        truth, predicted = draw(rng, 100)
        found = scored(truth[units], predicted[units], labels, units=units).intervals["network"]
        for name, (low, high) in found.items():
            held[name] += (low <= exact[name] <= high) / 400
    assert held == pytest.approx(dict.fromkeys(exact, 0.95), abs=0.035)


def test_a_perfect_score_on_few_rows_is_still_uncertain():
    truth = np.arange(20) % 2
    intervals = scored(truth, np.eye(2)[truth], [0, 1]).intervals["network"]
    assert intervals["accuracy"] == pytest.approx((0.82, 1), abs=0.01)
    assert intervals["roc_auc"] == pytest.approx((0.70, 1), abs=0.01)


def test_what_is_undefined_is_nan():
    assert np.isnan(scored(np.zeros(5, int), np.full((5, 2), 0.5), [0, 1]).metrics["roc_auc"])
    single = scored(np.ones(1), np.zeros(1))
    assert np.isnan([single.metrics["r2"], *single.intervals["network"]["rmse"]]).all()
    assert "n/a" in str(single)


@pytest.mark.parametrize(
    ("network", "linear", "words"),
    [
        (1.0, 0.5, "beats both"),
        (0.5, 1.0, "does not beat the linear baseline: it is clearly worse"),
        (1.0, 1.0, "does not beat the linear baseline: the gap"),
        (0.0, 1.0, "does not beat a constant guess: the gap"),
        (-1.0, 1.0, "does not beat a constant guess: it is clearly worse"),
    ],
)
def test_the_verdict_is_plain(network, linear, words):
    truth, signal = values(np.random.default_rng(0), 300)
    rivals = {"constant": 0 * signal, "linear": linear * signal}
    assert words in scored(truth, network * signal, rivals=rivals).verdict


@pytest.mark.parametrize(("network", "linear"), [(694.0, 694.4), (1e-9, 1e-7)])
def test_a_sure_gap_that_does_not_matter_is_no_win(network, linear):
    truth = np.random.default_rng(0).normal(0, 2000, 500)
    rivals = {"constant": 0 * truth, "linear": truth + linear}
    result = scored(truth, truth + network, rivals=rivals)
    assert result.comparison == {"constant": "better", "linear": "unclear"}


@pytest.mark.parametrize("positive", [0, 1])
def test_answers_are_judged_at_the_threshold(positive):
    truth, chances = two_classes(rng := np.random.default_rng(0), 200)
    given = {"weights": rng.random(200), "threshold": Threshold(0.2, 1, 0), "positive": positive}
    result, answers = scored(truth, chances, [0, 1], **given), chances[:, 1] >= 0.2
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        truth, answers, average=None, sample_weight=given["weights"]
    )
    right = np.average(truth == answers, weights=given["weights"])
    found = [result.metrics[name] for name in ("accuracy", "precision", "recall")]
    assert found == pytest.approx([right, precision[positive], recall[positive]])
    assert result.threshold == [0.8, 0.2][positive]


@pytest.mark.parametrize("narrowed", [1, 0.5])
def test_coverage_is_measured_and_a_shortfall_is_a_warning(narrowed):
    truth, signal = values(np.random.default_rng(0), 4000)
    reach = narrowed * ndtri((1 + np.array(LEVELS)) / 2)
    result = scored(truth, signal, bounds=signal[:, None, None] + np.c_[-reach, reach])
    covered, widths = ([row[key] for row in result.coverage] for key in ("covered", "width"))
    assert covered == pytest.approx(2 * ndtr(reach) - 1, abs=0.02)
    assert widths == pytest.approx(2 * reach)
    assert len(result.warnings) == (narrowed < 1)
    assert all("rows inside" in shown for shown in (str(result), result._repr_html_()))


def test_equally_good_models_are_seldom_told_apart():
    rng, truth = np.random.default_rng(0), np.zeros(80)
    found = [
        scored(truth, rng.normal(size=80), rivals={"constant": rng.normal(size=80)}).comparison
        for _ in range(400)
    ]
    assert 0.02 < np.mean([each["constant"] != "unclear" for each in found]) < 0.08


def test_the_interval_of_auc_is_wide_when_a_class_has_one_row():
    chances = np.linspace(0.01, 0.99, 200)
    result = scored((np.arange(200) == 180).astype(int), np.c_[1 - chances, chances], ["a", "b"])
    low, high = result.intervals["network"]["roc_auc"]
    assert low < 0.5 < 0.9 < high
