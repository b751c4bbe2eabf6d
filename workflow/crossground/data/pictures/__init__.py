"""Finds, checks and opens pictures."""
