"""Reads a user's table, in whichever form it was saved."""
