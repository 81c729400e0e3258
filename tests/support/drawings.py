"""Bands and rough maps as plain arrays, which the kernels' tests can import."""

import numpy as np
from hypothesis import strategies as st
from oracles import unit_vectors
from scipy.ndimage import gaussian_filter

from ardask.core.grid import EARTH_RADIUS, Grid

MERRA = Grid(np.arange(-90, 90.1, 0.5), np.arange(-180, 180, 0.625))
GRIDS = {
    "globe with poles": (np.linspace(-90, 90, 19), np.arange(-180, 180, 12.0)),
    "globe without": (np.linspace(-85, 85, 18), np.arange(-180, 180, 15.0)),
    "cap": (np.arange(57, 90.1, 3), np.arange(-180, 180, 10.0)),
    "box": (np.arange(10, 60.1, 2.5), np.arange(150, 220, 3.0)),
    "box at the pole": (np.arange(-90, -50, 2.5), np.arange(-60, 60, 6.0)),
}
# On cells so coarse, nothing would be narrow by the default.
WIDE = {"width_from_km": 5000, "width_to_km": 2000, "ratio_from": 1.5}


def band(grid, lat, lon, bearing, length, width, turn):
    """The cells beside a path that turns by so many degrees, with square ends."""
    here, points, headings = unit_vectors(lat, lon), [], []
    east = np.cross([0, 0, 1], here) / np.cos(np.radians(lat))
    heading = np.sin(np.radians(bearing)) * east + np.cos(np.radians(bearing)) * np.cross(here, east)
    arc, twist = length / EARTH_RADIUS / 200, np.radians(turn) / 200
    for _ in range(201):
        points.append(here), headings.append(heading)
        here, heading = here * np.cos(arc) + heading * np.sin(arc), heading * np.cos(arc) - here * np.sin(arc)
        heading = heading * np.cos(twist) + np.cross(here, heading) * np.sin(twist)
    cells = unit_vectors(grid.lat[:, None], grid.lon)
    mask = cells @ points[100] > np.cos((length / 2 + width) / EARTH_RADIUS)
    closeness = cells[mask] @ np.transpose(points)
    before, beyond = (closeness.argmax(axis=1) == end for end in (0, 200))
    past = (before & (cells[mask] @ headings[0] < 0)) | (beyond & (cells[mask] @ headings[-1] > 0))
    mask[mask.copy()] = (closeness.max(axis=1) >= np.cos(width / 2 / EARTH_RADIUS)) & ~past
    return mask


def rough(grid, seed, ties, holes):
    rng, (lat, lon) = np.random.default_rng(seed), GRIDS[grid]
    noise = gaussian_filter(rng.normal(size=(len(lat), len(lon))), rng.uniform(0, 1.5), mode="wrap")
    ivt = (200 * np.exp(0.8 * noise / noise.std())).clip(max=2800)
    ivt = (ties * np.ceil(ivt / ties)).astype("f4")
    ivt.flat[rng.choice(ivt.size, holes)] = np.nan
    return ivt, lat, lon


ROUGH = st.builds(
    rough, st.sampled_from(list(GRIDS)), st.integers(0, 10**6), st.sampled_from([0.1, 150]), st.sampled_from([0, 1, 6])
)
