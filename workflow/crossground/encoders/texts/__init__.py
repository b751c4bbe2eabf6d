"""One module for each `kind` of `texts` in the config."""
