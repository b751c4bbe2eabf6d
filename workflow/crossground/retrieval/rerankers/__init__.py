"""One module for each name in `retrieval.rerankers`."""
