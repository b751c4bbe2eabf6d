"""Makes self-contained HTML pages."""
