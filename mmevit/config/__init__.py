"""Find, load, inspect and compare configs."""
