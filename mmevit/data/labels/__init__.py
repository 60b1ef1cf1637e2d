"""Label files as tools write them, read into one `LabelSet`."""
