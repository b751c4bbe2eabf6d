"""Writes and opens model folders, and finds pretrained models."""
