"""The tabular estimators on a Dask cluster. Needs the `dask` extra."""

from .._errors import import_extra

for _module in ("distributed", "dask.array"):
    import_extra(_module, "dask", "Training on a cluster")

from ._estimators import DaskTabularClassifier, DaskTabularRegressor  # noqa: E402

__all__ = ["DaskTabularClassifier", "DaskTabularRegressor"]
