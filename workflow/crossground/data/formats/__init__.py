"""One module for each `format` in the config."""
