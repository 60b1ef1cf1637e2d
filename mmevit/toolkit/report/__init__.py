"""The HTML report of `fit`, `test` and `eval`: the scores, the mistakes and advice."""
