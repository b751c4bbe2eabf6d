"""Reads boxes as the labelling tools export them."""
