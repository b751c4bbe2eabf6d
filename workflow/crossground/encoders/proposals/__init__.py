"""One module for each `kind` of `proposals` in the config."""
