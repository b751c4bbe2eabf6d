"""One module for each `kind` of `localizer` in the config."""
