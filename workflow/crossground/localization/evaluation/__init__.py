"""Which phrases were found, and what explains it."""
