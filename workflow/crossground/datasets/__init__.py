"""Readers from each raw format to the common tables."""
