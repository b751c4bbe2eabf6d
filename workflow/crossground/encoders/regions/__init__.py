"""One module for each `kind` of `regions` in the config."""
