"""Presents a run's results in tables, figures, verdicts and pages."""
