"""The runner, with its loops, hooks, optimizers and mixed precision."""
