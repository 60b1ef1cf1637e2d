"""Errors, files and the console."""
