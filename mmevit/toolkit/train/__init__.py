"""The `train` command: apply its options to a config, and run it."""
