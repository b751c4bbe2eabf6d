"""One module for each name in `retrieval.matchers`, and what they share."""
