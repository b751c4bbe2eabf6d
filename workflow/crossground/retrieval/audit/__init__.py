"""Finds the pairs of a data set that are wrong, vague or repeated."""
