"""Guan and Waliser's axis: a walk from a candidate's strongest cell, down its flow and up it, and its smoothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.types import Floats, Maps, Numbers, Rows
from ardask.kernels.compiled import compiled, inlined

RADIUS = 6371.0
_REACH = 500 / RADIUS  # of the local flow
_CHORD = (2 * np.sin(_REACH / 2)) ** 2  # the square of that distance through the sphere
_AHEAD, _NOT_BACK = np.cos(np.radians(67.5)), np.cos(np.radians(112.5))
_SHELLS = 64
_NOWHERE = -1


class Globe(NamedTuple):
    lat: Floats  # in radians
    lon: Floats
    sin_lat: Floats
    cos_lat: Floats
    sin_lon: Floats
    cos_lon: Floats
    heights: Floats  # times ``widths``, a cell's area
    widths: Floats
    periodic: bool
    reach: Rows  # for each row, how many rows and how many columns away the local flow may draw on


def globe_of(grid: Grid) -> Globe:
    lat, lon = np.radians(grid.lat), np.radians(grid.lon)
    sine = np.sin(_REACH) / np.cos(lat)
    along = np.where(sine < 1, np.arcsin(sine.clip(0, 1)), np.pi) / np.diff(lon).min()
    reach = np.column_stack([np.full(len(lat), _REACH / np.diff(lat).min()), along]).astype(np.intp)
    waves = np.sin(lat), np.cos(lat), np.sin(lon), np.cos(lon)
    return Globe(lat, lon, *waves, *grid.sides(RADIUS), bool(grid.periodic), reach)


class Weather(NamedTuple):
    """Where a cell is missing its IVT is NaN, and its components are 0."""

    ivt: Maps
    east: Maps
    north: Maps


class Candidate(NamedTuple):
    numbers: Numbers  # a map of all the candidates
    number: int
    area: float
    strongest: int  # the flat position of its cell of most IVT


@compiled
def axis_of(
    candidate: Candidate, weather: Weather, globe: Globe, scratch: NDArray[np.float64]
) -> tuple[list[int], bool]:
    """The axis's flat positions, running downstream, and whether they are a ring. ``scratch`` is (4, cells)."""
    path = [candidate.strongest]
    for sense in (1.0, -1.0):
        detours, ring = 0, _NOWHERE
        while True:
            east, north = _local_flow(path[-1], candidate, weather, globe, scratch)
            cell, is_detour = _next_cell(path, sense * east, sense * north, candidate, weather.ivt, globe)
            if cell == _NOWHERE:
                break
            if cell in path:
                ring = path.index(cell)
                break
            path.append(cell)
            detours = detours + 1 if is_detour else 0
        if ring != _NOWHERE and len(path) - ring >= 4:
            return (path[ring:] if sense > 0 else path[ring:][::-1]), True
        path = path[: len(path) - detours][::-1]
    return path, False


@inlined
def towards(globe: Globe, row: int, column: int, to_row: int, to_column: int) -> tuple[float, float]:
    """The bearing, as the east and north parts of a unit vector."""
    sine = globe.sin_lon[to_column] * globe.cos_lon[column] - globe.cos_lon[to_column] * globe.sin_lon[column]
    cosine = globe.cos_lon[to_column] * globe.cos_lon[column] + globe.sin_lon[to_column] * globe.sin_lon[column]
    east = sine * globe.cos_lat[to_row]
    north = globe.cos_lat[row] * globe.sin_lat[to_row] - globe.sin_lat[row] * globe.cos_lat[to_row] * cosine
    size = np.sqrt(east * east + north * north) + 1e-300
    return east / size, north / size


@inlined
def _next_cell(
    path: list[int], flow_east: float, flow_north: float, candidate: Candidate, ivt: Maps, globe: Globe
) -> tuple[int, bool]:
    """The walk's next cell, and whether that is a detour."""
    rows, columns = ivt.shape
    row, column = divmod(path[-1], columns)
    if flow_east == 0 and flow_north == 0:
        return _NOWHERE, False
    last_east, last_north = 0.0, 0.0
    if len(path) > 1:
        last_east, last_north = towards(globe, path[-2] // columns, path[-2] % columns, row, column)
    best, most, detour, most_within = _NOWHERE, -np.inf, _NOWHERE, -np.inf
    for beyond in range(column - 1, column + 2):
        x = beyond % columns
        for y in range(max(row - 1, 0), min(row + 2, rows)):
            if (x != beyond and not globe.periodic) or (y == row and x == column):
                continue
            east, north = towards(globe, row, column, y, x)
            if east * last_east + north * last_north <= _NOT_BACK:
                continue
            along, cell = east * flow_east + north * flow_north, y * columns + x
            if along > _AHEAD and ivt[y, x] > most:
                best, most = cell, ivt[y, x]
            is_within = candidate.numbers[y, x] == candidate.number
            if along > _NOT_BACK and is_within and ivt[y, x] > most_within and cell not in path:
                detour, most_within = cell, ivt[y, x]
    if best == _NOWHERE or candidate.numbers[best // columns, best % columns] == candidate.number:
        return best, False
    return detour, True


@inlined
def _local_flow(
    cell: int, candidate: Candidate, weather: Weather, globe: Globe, scratch: NDArray[np.float64]
) -> tuple[float, float]:
    """The flow around a cell as a unit vector, or zeros if there is none."""
    row, column = divmod(cell, len(globe.lon))
    chords, areas, easts, norths = scratch[0], scratch[1], scratch[2], scratch[3]
    east, north, quarter = 0.0, 0.0, candidate.area / 4
    if globe.heights[row] * globe.widths[column] > quarter:
        east, north = weather.east[row, column], weather.north[row, column]
    else:
        count = _gather_near(row, column, candidate, weather, globe, scratch)
        rim = _arc(_rim(chords[:count], areas[:count], quarter, cell, candidate, globe))
        for near in range(count if rim > 1e-16 else 0):
            arc = _arc(chords[near])
            weight = areas[near] * max(rim - arc, 0.0) / (rim + arc)
            east, north = east + weight * easts[near], north + weight * norths[near]
    size = np.sqrt(east * east + north * north) + 1e-300
    return east / size, north / size


@inlined
def _arc(chord: float) -> float:
    """From the square of a short chord to that of its arc."""
    return chord * (1 + chord * (1 / 12 + chord / 90))


@inlined
def _chord(globe: Globe, row: int, column: int, y: int, x: int) -> float:
    """The square of the chord between two cells, by differences, which stay exact where they are close."""
    up = (globe.sin_lat[y] - globe.sin_lat[row]) ** 2 + (globe.cos_lat[y] - globe.cos_lat[row]) ** 2
    round_ = (globe.sin_lon[x] - globe.sin_lon[column]) ** 2 + (globe.cos_lon[x] - globe.cos_lon[column]) ** 2
    return up + globe.cos_lat[y] * globe.cos_lat[row] * round_


@inlined
def _gather_near(
    row: int, column: int, candidate: Candidate, weather: Weather, globe: Globe, into: NDArray[np.float64]
) -> int:
    """The chord, area and flux of each of the candidate's cells within reach. Returns how many there are."""
    (rows, columns), count = weather.ivt.shape, 0
    west = column - globe.reach[row, 1]
    end = min(column + globe.reach[row, 1] + 1, west + columns)
    if not globe.periodic:
        west, end = max(west, 0), min(column + globe.reach[row, 1] + 1, columns)
    for y in range(max(row - globe.reach[row, 0], 0), min(row + globe.reach[row, 0] + 1, rows)):
        x = west % columns
        for _ in range(end - west):
            if candidate.numbers[y, x] == candidate.number:
                into[0, count], into[1, count] = _chord(globe, row, column, y, x), globe.heights[y] * globe.widths[x]
                into[2, count], into[3, count] = weather.east[y, x], weather.north[y, x]
                count += into[0, count] <= _CHORD
            x = x + 1 if x + 1 < columns else 0
    return count


@compiled
def _rim(chords: Floats, areas: Floats, quarter: float, cell: int, candidate: Candidate, globe: Globe) -> float:
    """The chord of the last cell at which the running area is within the quarter, or that of the whole reach."""
    # Sorting them all would take most of the walk, so only the shell in which the area runs out is sorted.
    shells = np.zeros(_SHELLS + 1)
    for near in range(len(chords)):
        shells[int(chords[near] * (_SHELLS / _CHORD))] += areas[near]
    shell, left = 0, quarter
    while shell <= _SHELLS and shells[shell] <= left:
        shell, left = shell + 1, left - shells[shell]
    if shell > _SHELLS:
        is_room = left > globe.heights.max() * globe.widths.max() or _next_area(cell, candidate, globe) <= left
        return _CHORD if is_room else float(chords.max())
    rim, count, in_shell = 0.0, 0, np.empty(len(chords), np.intp)
    for near in range(len(chords)):
        its = int(chords[near] * (_SHELLS / _CHORD))
        rim, in_shell[count] = max(rim, chords[near] if its < shell else 0.0), near
        count += its == shell
    for near in in_shell[np.argsort(chords[in_shell[:count]])]:
        left -= areas[near]
        if left < 0:
            break
        rim = chords[near]
    return rim


@compiled
def _next_area(cell: int, candidate: Candidate, globe: Globe) -> float:
    """The area of the candidate's nearest cell out of reach."""
    (rows, columns), nearest, area = candidate.numbers.shape, np.inf, 0.0
    row, column = divmod(cell, columns)
    # A candidate is connected, so that cell lies next to one within reach.
    for y in range(max(row - globe.reach[row, 0] - 2, 0), min(row + globe.reach[row, 0] + 3, rows)):
        for x in range(columns):
            if candidate.numbers[y, x] == candidate.number and _CHORD < _chord(globe, row, column, y, x) < nearest:
                nearest, area = _chord(globe, row, column, y, x), globe.heights[y] * globe.widths[x]
    return area


@compiled
def smoothed(values: Floats) -> Floats:
    """Smooth by parabolas, in a window that suits the spectrum, as MATLAB's ``smoothdata(x, 'sgolay')`` does."""
    count = len(values)
    if values.min() == values.max():
        return values
    window = min(count, int(np.ceil(np.hypot(0.88588 * count / max(_bandwidth(values - values.mean()), 1), 1))))
    if window <= 3:
        return values
    # Over evenly spaced points these two and the constant are orthogonal, so each is fitted alone.
    slope = np.arange(window) - (window - 1) / 2
    bend = slope**2 - (window**2 - 1) / 12
    slope, bend, result = slope / np.sqrt((slope**2).sum()), bend / np.sqrt((bend**2).sum()), np.zeros(count)
    for point in range(count):
        start = min(max(point - window // 2, 0), count - window)
        for other in range(window):
            weight = 1 / window + slope[point - start] * slope[other] + bend[point - start] * bend[other]
            result[point] += weight * values[start + other]
    return result


@compiled
def _bandwidth(centred: Floats) -> int:
    """The first Fourier term, of the series padded to twice its length, that brings 3/4 of the power."""
    count, places = len(centred), np.arange(len(centred))
    # The total is Parseval's, so only the few terms up to that one are needed.
    left = 0.75 * (2 * count * (centred**2).sum() - (centred[::2].sum() - centred[1::2].sum()) ** 2) / 2
    for term in range(1, count):
        left -= abs((centred * np.exp(-1j * np.pi * term / count * places)).sum()) ** 2
        if left < 0:
            return term
    return count - 1
