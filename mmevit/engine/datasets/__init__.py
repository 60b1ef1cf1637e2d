"""The datasets that our configs name."""
