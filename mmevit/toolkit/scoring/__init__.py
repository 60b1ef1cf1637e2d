"""Read detection results, and match them to the labels."""
