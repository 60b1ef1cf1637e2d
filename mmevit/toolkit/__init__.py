"""The commands and workflows around the plugin. Each is imported when it is first used."""
