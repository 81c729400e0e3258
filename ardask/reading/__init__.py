"""From files to lazy xarray, and CSV."""
