"""Read, check, split and convert labelled datasets. Nothing here imports torch.

The data runs one way. `reading.read_dataset` chooses a module of `layouts`, which finds the files
of each split. That has a module of `formats` parse them, and returns a `Dataset` of `Split`s.
"""
