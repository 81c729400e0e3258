"""Time, grids, regions and errors."""
