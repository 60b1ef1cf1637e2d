"""A loaded model, and what it finds."""
