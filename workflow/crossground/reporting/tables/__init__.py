"""Makes the tables of results, as Markdown and LaTeX."""
