"""Each module does one of a user's jobs, from top to bottom."""
