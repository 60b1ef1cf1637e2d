"""One reader for the COCO format as labelling tools write it, and what is built on it."""

from . import dataset, metric  # noqa: F401
