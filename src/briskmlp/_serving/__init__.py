"""Predicting from a model file with NumPy and safetensors alone."""
