"""What finished catalogues say of places, of other fields, and of each other."""
