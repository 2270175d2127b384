"""Models of other programs: LIBSVM, LIBLINEAR, LS-GKM, scikit-learn and ONNX."""
