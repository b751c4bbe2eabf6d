"""Draws figures, and boxes on pictures."""
