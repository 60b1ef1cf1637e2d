"""Training and testing: the runner that our configs name, and its parts."""
