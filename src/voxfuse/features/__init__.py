"""What is derived from a recording."""
