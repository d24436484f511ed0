"""What a fitted MLPClassifier or MLPRegressor keeps in a model file."""

from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from .._engine.engine import OptimiserState
from .._errors import require
from .._estimators.mlp.progress import Criterion, Progress
from .._kernels.codes import MOMENTS, Rule
from .._model.drop_in import DropInModel
from .._records.codec import AnyArray
from .._training.schedules import EpochSchedule

_SCHEDULES = ("constant", "invscaling", "adaptive", "epoch_decay", "cosine")


class _History(TypedDict, total=False):
    """The attributes of these names. L-BFGS sets only the first three."""

    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: float | None
    validation_scores_: list[float] | None
    best_validation_score_: float | None
    validation_loss_curve_: list[float] | None
    _no_improvement_count: int


_ATTRIBUTES = tuple(_History.__annotations__)


class _Optimiser(NamedTuple):
    rule: Literal["sgd", "momentum", "nesterov", "adam"]
    steps: int
    moments: list[dict[str, AnyArray]]
    schedule: EpochSchedule
    criterion: Criterion
    data_fingerprint: int | None

    def validate(self) -> None:
        suits = len(self.moments) in (0, MOMENTS[Rule[self.rule.upper()]])
        require(suits, "its moments do not suit its update rule")
        own = self.schedule
        is_possible = own.kind in _SCHEDULES and own.total_epochs and 0 <= own.factor <= 1
        require(is_possible, "its schedule is impossible")


class Training(NamedTuple):
    history: _History
    optimiser: _Optimiser | None

    @classmethod
    def of(cls, estimator: Any) -> "Training":
        history: Any = {name: own for name, own in vars(estimator).items() if name in _ATTRIBUTES}
        if not (progress := vars(estimator).get("_optimizer")):
            return cls(history, None)
        state = progress.state_for(estimator._network().architecture)
        moments = list(filter(None, (state.first_moment, state.second_moment)))
        course = progress.schedule, progress.criterion, progress.data
        return cls(history, _Optimiser(progress.rule, state.steps, moments, *course))

    def restore(self, estimator: Any, model: DropInModel) -> None:
        shape = model.network.architecture
        require(shape.activation == estimator.activation, "it names two different activations")
        estimator._publish(model.network)
        estimator.n_features_in_, estimator.n_outputs_ = shape.widths[0], shape.widths[-1]
        vars(estimator).update(self.history, out_activation_=shape.output)
        if model.feature_names is not None:
            estimator.feature_names_in_ = np.array(model.feature_names, object)
        if model.classes is not None:
            estimator.classes_, estimator._label_form = model.classes, model.label_form
        if not (own := self.optimiser):
            return
        best = "best_loss_" if own.criterion.watched == "training" else "best_validation_score_"
        is_whole = len(self.history) == len(_ATTRIBUTES) and self.history.get(best) is not None
        require(is_whole, "it has an optimiser without a history")
        wanted = {name: (size, model.network.dtype) for name, size in shape.shapes().items()}
        for moment in own.moments:
            found = {name: (array.shape, array.dtype) for name, array in moment.items()}
            require(found == wanted, "its moments do not suit its network")
        state = OptimiserState(own.steps, *[*own.moments, None, None][:2])
        course = own.schedule, own.criterion, own.data_fingerprint
        estimator._optimizer = Progress(own.rule, state, *course)


def model_of(estimator: Any) -> DropInModel:
    names, own = vars(estimator).get("feature_names_in_"), estimator._network()
    classes, form = (
        getattr(estimator, "classes_", None),
        getattr(estimator, "_label_form", "column"),
    )
    return DropInModel(own, None if names is None else tuple(names), classes, form)  # type: ignore[arg-type]
