"""One module for each `kind` of `phrases` in the config."""
