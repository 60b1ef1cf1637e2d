"""From a labelled folder to a model: `mmevit fit` and `new-config`."""
