"""From bytes to raw arrays: netCDF, GRIB and Zarr, and the paths that hold them."""
