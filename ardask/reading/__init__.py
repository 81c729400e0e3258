"""From files, URLs and xarray to a source: fields on one grid, joined by time."""
