"""One module for each `kind` of `images` in the config."""
