"""One step as a picture."""
