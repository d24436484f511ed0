"""The model file. Its reader and `load_predictor` need NumPy and safetensors alone."""
