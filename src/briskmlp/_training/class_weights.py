"""The weights that `class_weight` gives to each class."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError


def weigh_classes(
    class_weight: Any, classes: Array, labels: Array, weights: Array | None
) -> Array | None:
    """Each class's weight. `labels` are positions in `classes`."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        totals = np.bincount(labels, weights, len(classes)).astype(np.float64)
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.ones_like(totals), where=totals > 0)
    known = classes.tolist()
    unknown = [label for label in class_weight if label not in known]
    # A fold may lack a class; but an unknown key beside an unweighted class is a slip.
    if unknown and any(label not in class_weight for label in known):
        raise InputError(f"class_weight names {unknown}, but the classes are {known}.")
    try:
        result = np.array([class_weight.get(label, 1.0) for label in known], np.float64)
    except (TypeError, ValueError):
        result = np.array([np.nan])
    if not (np.isfinite(result).all() and (result >= 0).all() and result.any()):
        raise InputError(
            f"class_weight must hold finite numbers, none negative and not all 0: {class_weight}."
        )
    return result
