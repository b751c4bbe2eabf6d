"""What can be searched, and the lasting record of its vectors."""
