"""The description's outermost record, which every model file has."""

DESCRIPTION = {
    "written_by": str,
    "estimator": {"MLPClassifier", "MLPRegressor", "TabularClassifier", "TabularRegressor"},
    "parameters": object,
    "fitted": object,
    "metadata": object,
}
