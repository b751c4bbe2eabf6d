"""Cross-modal retrieval: matchers, re-rankers and their evaluation."""
