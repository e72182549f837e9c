"""From a model bundle to a checked TensorRT engine in the cache."""
