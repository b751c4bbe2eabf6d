"""One module for each `format` in the config; its `PART` reads it."""
