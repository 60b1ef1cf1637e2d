"""Images, labels and datasets."""

from . import coco_dataset, inaturalist, unlabelled  # noqa: F401
