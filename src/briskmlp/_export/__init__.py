"""Export to ONNX. The onnx package is imported only when a graph is built."""
