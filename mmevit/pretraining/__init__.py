"""The parts that train the ready detector. Its configs import this package by name."""

from . import detector, pictures, teacher_maps  # noqa: F401
