"""Load a model and predict with it."""
