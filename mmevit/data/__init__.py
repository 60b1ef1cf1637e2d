"""Datasets, metrics, and the checks on them."""

from . import inaturalist  # noqa: F401
