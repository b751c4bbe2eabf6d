"""Figures, and boxes drawn on pictures."""
