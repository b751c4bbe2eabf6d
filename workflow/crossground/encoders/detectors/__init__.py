"""Detectors, which box what they are given the names of. Each is one file."""
