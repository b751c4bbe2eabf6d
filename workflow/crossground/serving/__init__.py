"""Exported model folders, and their use on new input."""
