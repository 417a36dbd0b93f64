"""Small neural networks: one trainer, maps through onnxruntime, and Deep SHAP."""
