"""For each point of the shore: its landmass, and the headings at which a flow comes ashore there."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ardask.core import land as shipped
from ardask.core.grid import EARTH_RADIUS, unit_vectors

LEAST_KM2 = 20_000
NEAR_KM = 150  # within which a small island goes with a landmass, or with other islands
FETCH_KM = np.arange(15, 151, 15)
MOST_LAND_UPSTREAM = 0.3
# A place on each that is large enough, as latitude and longitude.
NAMES = {
    "Afro-Eurasia": (50, 60),
    "the Americas": (45, -100),
    "Antarctica": (-80, 60),
    "Australia": (-25, 135),
    "Greenland": (72, -40),
    "New Guinea": (-5, 141),
    "Borneo": (1, 114),
    "Madagascar": (-20, 46.5),
    "Baffin Island": (69, -72),
    "Sumatra": (-1, 102),
    "Honshu": (36.3, 138.5),
    "Victoria Island": (70.5, -109),
    "Great Britain": (52.5, -1.5),
    "Ellesmere Island": (81.7, -74),
    "Sulawesi": (-2, 120.2),
    "South Island": (-44, 170.3),
    "Java": (-7.3, 110),
    "North Island": (-38.7, 176),
    "Luzon": (17, 121),
    "Newfoundland": (48.5, -56),
    "Cuba": (21.7, -78.3),
    "Iceland": (65, -18),
    "Mindanao": (7.7, 125.2),
    "Ireland": (53.3, -8),
    "Hokkaido": (43.4, 142.8),
    "Hispaniola": (19, -71),
    "Sakhalin": (50.7, 142.8),
    "Banks Island": (73, -121.5),
    "Sri Lanka": (7.7, 80.7),
    "Tasmania": (-42, 146.6),
    "Devon Island": (75.2, -84),
    "Alexander Island": (-71, -70),
    "Tierra del Fuego": (-54, -68.5),
    "Novaya Zemlya": (75, 59),
    "Berkner Island": (-79.5, -47),
    "Melville Island": (75.3, -109),
    "Southampton Island": (64.5, -84.5),
    "Spitsbergen": (78.8, 16.5),
    "Kyushu": (32.5, 131),
    "Taiwan": (23.7, 121),
    "New Britain": (-5.9, 150),
    "Hainan": (19.1, 109.7),
    "Prince of Wales Island": (72.7, -99),
    "Timor": (-9.2, 125),
    "Kotelny Island": (75.4, 139),
    "Sardinia": (40.1, 9),
    "Severnaya Zemlya": (79.5, 96.5),
    "Bathurst Island": (75.6, -99),
    "Seram": (-3.1, 129.4),
}


def pieces_of(land: np.ndarray) -> np.ndarray:
    """Numbered, and joined across the date line. The sea is 0."""
    labels, count = ndimage.label(land)
    meet = land[:, 0] & land[:, -1]
    seam = coo_array((np.ones(meet.sum()), (labels[meet, 0], labels[meet, -1])), (count + 1, count + 1))
    return connected_components(seam, directed=False)[1][labels]


def at(cells: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    fine = len(cells) / 180
    return cells[((lat + 90) * fine).astype(int).clip(0, len(cells) - 1), ((lon + 180) % 360 * fine).astype(int)]


def onshore(lat: np.ndarray, lon: np.ndarray, land: np.ndarray, is_small: np.ndarray) -> np.ndarray:
    """A bit for each heading at which the flow has come over the sea, and goes on over land."""
    bits, degrees = np.zeros(len(lat), np.uint32), np.degrees(FETCH_KM / EARTH_RADIUS)[:, None]
    for sector in range(shipped.SECTORS):
        heading = 2 * np.pi * (sector + 0.5) / shipped.SECTORS
        north, east = degrees * np.cos(heading), degrees * np.sin(heading) / np.cos(np.radians(lat))
        behind, ahead = (at(land, lat + way * north, lon + way * east).mean(axis=0) for way in (-1, 1))
        bits |= ((behind <= MOST_LAND_UPSTREAM) & ((ahead > behind) | is_small)).astype(np.uint32) << sector
    return bits


def main() -> None:
    land, (lat, lon) = shipped.land_cells() > 0, shipped.shore_points()
    pieces, rows = pieces_of(land), np.radians((np.arange(len(land)) + 0.5) * 180 / len(land) - 90)
    cell = (EARTH_RADIUS * np.pi / len(land)) ** 2 * np.cos(rows)[:, None]
    areas = np.bincount(pieces.ravel(), (cell * land).ravel())
    own = np.max([at(pieces, lat + y, lon + x) for y, x in ((0.01, 0.01), (-0.01, -0.01))], axis=0)
    is_small, places = areas[own] < LEAST_KM2, unit_vectors(lat, lon)

    names = {int(at(pieces, *np.array(place)[:, None])[0]): name for name, place in NAMES.items()}
    large = [piece for piece in np.argsort(-areas) if areas[piece] >= LEAST_KM2]
    titles = [names[piece] for piece in large]
    numbers = np.full(len(areas), -1)
    numbers[large] = range(len(large))
    distances, nearest = KDTree(places[~is_small]).query(places)
    for point in np.argsort(-distances):
        if is_small[point] and distances[point] * EARTH_RADIUS < NEAR_KM:
            numbers[own[point]] = numbers[own[~is_small][nearest[point]]]
    far = np.flatnonzero(numbers[own] < 0)
    pairs = own[far[KDTree(places[far]).query_pairs(NEAR_KM / EARTH_RADIUS, output_type="ndarray")]]
    groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(areas),) * 2), directed=False)[1]
    for group in np.unique(groups[own[far]]):
        points = far[groups[own[far]] == group]
        numbers[own[points]], y, x = len(titles), lat[points[len(points) // 2]], lon[points[len(points) // 2]]
        titles.append(f"islands at {abs(y):.0f}{'NS'[int(y < 0)]} {abs(x):.0f}{'EW'[int(x < 0)]}")

    np.savez_compressed(
        Path(shipped.__file__).with_name("landmasses.npz"),
        names=np.array(titles),
        numbers=numbers[own].astype(np.int16),
        is_small=is_small,
        onshore=onshore(lat, lon, areas[pieces] >= LEAST_KM2, is_small),
    )


if __name__ == "__main__":
    main()
