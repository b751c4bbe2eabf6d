"""The plan that the Snakefile follows, and what its jobs share. Only this knows of rules."""
