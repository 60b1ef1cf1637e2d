"""Attention maps, FLOPs and benchmarks."""
