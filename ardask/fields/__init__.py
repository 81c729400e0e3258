"""From one file's raw arrays to a checked quantity, with its place and time."""
