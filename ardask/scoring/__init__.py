"""One catalogue against another."""
