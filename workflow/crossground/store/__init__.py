"""The feature store: what encoders have computed, found again by the content that they read."""
