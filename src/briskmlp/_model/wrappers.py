"""Finding the model inside scikit-learn's wrappers."""

from typing import Any


def last_step(model: Any) -> Any:
    """The model at the end of a pipeline or a search, or the model itself."""
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_)
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model
