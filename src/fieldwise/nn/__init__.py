"""Running the networks that ship in the package, on ONNX Runtime."""
