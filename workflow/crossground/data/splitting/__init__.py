"""Divides every data set into training, validation and test data, with copies on one side."""
