"""Boxes, anchors and grids."""

from ardask.regions.grid import Grid
from ardask.regions.region import DEFAULT_REGION, Box, Region, RegionLike, load_region, preset_names

__all__ = ["DEFAULT_REGION", "Box", "Grid", "Region", "RegionLike", "load_region", "preset_names"]
