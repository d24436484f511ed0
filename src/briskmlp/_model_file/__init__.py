"""Models as files: the model file, and ONNX."""
