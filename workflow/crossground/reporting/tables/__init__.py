"""The tables of results, as Markdown and LaTeX."""
