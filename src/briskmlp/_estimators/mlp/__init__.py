"""The drop-in for scikit-learn's MLPClassifier and MLPRegressor."""
