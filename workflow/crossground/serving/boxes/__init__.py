"""Finds boxes for a caption's phrases, or for the names of classes."""
