"""The `test` and `eval` commands."""
