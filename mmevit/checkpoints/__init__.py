"""Read, upgrade, load and save checkpoints, including the pretrained weights."""
