"""From a source and a detector to a finished catalogue."""
