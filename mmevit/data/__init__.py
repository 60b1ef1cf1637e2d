"""Datasets, metrics, and the checks on them."""
