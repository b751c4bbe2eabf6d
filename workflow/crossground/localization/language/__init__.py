"""A caption's phrases, and the relations between them."""
