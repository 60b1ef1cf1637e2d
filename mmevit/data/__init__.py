"""Datasets, metrics, and the checks on them."""

from . import coco, inaturalist  # noqa: F401
