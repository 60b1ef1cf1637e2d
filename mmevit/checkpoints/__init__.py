"""Reading, upgrading and writing weights, and those that come with mmevit."""
