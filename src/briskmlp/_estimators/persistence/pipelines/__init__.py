"""A Pipeline as ONNX: skl2onnx converts scikit-learn's steps, and ours are registered with it."""
