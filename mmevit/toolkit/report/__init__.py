"""Score a model or its results, and explain the mistakes: `mmevit test` and `eval`."""
