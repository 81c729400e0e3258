"""From gridded catalogues to one label a step."""
