"""COCO annotations and image loading, the dataset and the metric."""
