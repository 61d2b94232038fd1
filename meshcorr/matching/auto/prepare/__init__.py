"""What is derived from one shape alone."""
