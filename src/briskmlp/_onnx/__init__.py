"""Models as ONNX graphs. The onnx package is imported only when a graph is built."""
