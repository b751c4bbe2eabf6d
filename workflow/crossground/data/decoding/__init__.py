"""Turns a file's bytes into text, JSON or arrays."""
