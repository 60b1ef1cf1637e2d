"""The one scorer, and the metric that is built on it."""

from . import feature_metric, metric  # noqa: F401
