"""Labels in memory, and the rules that hold in every format."""
