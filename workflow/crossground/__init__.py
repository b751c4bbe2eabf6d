"""Match images with text."""
