"""A catalogue's objects, tracks, events and files."""
