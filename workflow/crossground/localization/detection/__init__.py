"""Every instance of a name in a picture: finding them, learning from boxes, and measuring it."""
