"""CCA, then bipartite matching, then structured matching."""
