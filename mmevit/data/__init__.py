"""Pictures, labels and datasets. Only the modules that register a dataset import torch."""
