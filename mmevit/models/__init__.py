"""The networks. Between the stem and the outputs, every tensor is (B, H, W, C)."""
