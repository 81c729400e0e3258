"""CSV files and the dates in them, as users save them."""
