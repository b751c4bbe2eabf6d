"""What the rules' scripts share."""
