"""A labelled set, its splits and its pictures. Nothing here imports torch."""
