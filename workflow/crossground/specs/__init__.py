"""Typed settings of the config, and the records of its parts. Nothing here is heavy."""
