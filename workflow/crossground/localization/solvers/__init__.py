"""One module for each value of `localization.solver`; its `PART` solves a `MatchingProblem`."""
