"""Precision, compiling, and all that depends on the device."""
