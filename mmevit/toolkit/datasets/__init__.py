"""Find, read, check, split and convert datasets. Nothing here imports torch."""
