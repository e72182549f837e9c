"""PyTorch: the models, their training and adaptation, and export to bundles."""
