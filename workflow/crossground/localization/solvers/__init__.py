"""The matching problem, and one module for each value of `localization.solver`."""
