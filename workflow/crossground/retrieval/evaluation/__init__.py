"""Metrics, tuning, and the ranking of test queries."""
