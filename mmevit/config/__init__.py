"""Finding, loading, storing and writing configs."""
