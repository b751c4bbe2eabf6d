"""Atomic files, tables and arrays, and the feature store that keeps what encoders computed."""
