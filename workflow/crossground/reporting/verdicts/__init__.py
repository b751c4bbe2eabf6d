"""Writes the few lines that a run ends with, and that its report opens with."""
