"""What a result was made from, and so which jobs must run again."""
