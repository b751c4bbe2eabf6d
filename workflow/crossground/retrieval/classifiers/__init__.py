"""Class probabilities for images and texts."""
