"""The parts that pretrain the detector. Its configs import this package by name."""

from . import images, model, teacher_maps  # noqa: F401
