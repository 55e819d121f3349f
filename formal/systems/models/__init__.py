"""Real models. An ONNX graph is run once at small sizes, and every element is labelled with what it stands for."""
