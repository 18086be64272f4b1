"""Training, evaluation and ONNX export. The device never imports this."""
