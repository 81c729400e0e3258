"""Climatologies: the limits that some schemes judge a step against, their file, and making them."""
