"""Pretrain a backbone on images without labels: `mmevit distill`."""
