"""Gets raw data and pretrained models onto the disk."""
