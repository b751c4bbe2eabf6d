"""Searches pictures and texts."""
