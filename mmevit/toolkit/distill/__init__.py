"""Pretrain a backbone on pictures without labels: `mmevit distill`."""
