"""A package of one part of each kind, as another team would write it."""
