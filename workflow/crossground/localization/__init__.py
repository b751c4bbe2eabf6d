"""Phrase localization: relations, solvers, training and accuracy."""
