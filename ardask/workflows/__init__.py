"""A user's job each."""
