"""The scheme guan-waliser, written out literally, for a regular grid with no missing cell."""

import numpy as np
from oracles import periodic_labels, unit_vectors
from scipy import ndimage

RADIUS = 6371


def folded(degrees):
    return (degrees + 180) % 360 - 180


def heading(east, north):
    return np.degrees(np.arctan2(east, north)) % 360


def bearing(lat, lon, to_lat, to_lon):
    start, end, apart = np.radians(lat), np.radians(to_lat), np.radians(to_lon - lon)
    return heading(
        np.sin(apart) * np.cos(end), np.cos(start) * np.sin(end) - np.sin(start) * np.cos(end) * np.cos(apart)
    )


def distance(one, other):
    """Between unit vectors."""
    return 2 * RADIUS * np.arcsin(np.minimum(np.linalg.norm(one - other, axis=-1) / 2, 1))


def smoothed(values):
    count = len(values)
    power = np.abs(np.fft.fft(values - values.mean(), 2 * count)[:count]) ** 2
    first = max((power.cumsum() > 0.75 * power.sum()).argmax(), 1)
    window = min(count, int(np.ceil(np.hypot(0.88588 * count / first, 1))))
    if window <= 3 or not np.ptp(values):
        return values
    starts = (np.arange(count) - window // 2).clip(0, count - window)
    fits = (np.polyfit(np.arange(window) + start, values[start : start + window], 2) for start in starts)
    return np.array([np.polyval(fit, point) for point, fit in enumerate(fits)])


class Step:
    """One map of both components. A cell is a (row, column), and a set of cells a mask."""

    def __init__(self, east, north, lat, lon):
        self.east, self.north = east.astype(float), north.astype(float)
        self.ivt, self.headings = np.hypot(self.east, self.north), heading(self.east, self.north)
        self.lat, self.lon = np.meshgrid(lat, lon, indexing="ij")
        self.vectors, self.is_global = unit_vectors(self.lat, self.lon), np.isclose(len(lon) * (lon[1] - lon[0]), 360)
        top, bottom = (np.radians((self.lat + side * (lat[1] - lat[0]) / 2).clip(-90, 90)) for side in (1, -1))
        self.areas = RADIUS**2 * (np.sin(top) - np.sin(bottom)) * np.radians(lon[1] - lon[0])
        self.edge = np.zeros(east.shape, bool)
        self.edge[[0, -1]] = True
        self.edge[:, [0, -1]] |= not self.is_global
        # The definition trims only on a box. As docs/schemes.md says, ardask does at any edge: so short of a pole too.
        self.is_trimmed = self.edge & ~(self.is_global & (abs(self.lat) == 90))

    def labels(self, mask, structure=None):
        return periodic_labels(mask, structure) if self.is_global else ndimage.label(mask, structure)[0]

    def filled(self, mask):
        background = self.labels(~mask)
        return mask | ~np.isin(background, background[self.edge])

    def candidates(self, mask):
        labels = self.labels(whole := self.filled(mask), np.ones((3, 3)))
        pieces = (labels == label for label in np.unique(labels[whole]))
        return [cells for cells in pieces if self.areas[cells].sum() >= 200_000]

    def bearing(self, cell, other):
        return bearing(self.lat[cell], self.lon[cell], self.lat[other], self.lon[other])

    def neighbours(self, cell):
        """From the west, and then from the south."""
        rows, columns = self.ivt.shape
        around = [(cell[0] + up, cell[1] + right) for right in (-1, 0, 1) for up in (-1, 0, 1) if up or right]
        around = [(row, column % columns if self.is_global else column) for row, column in around]
        return [(row, column) for row, column in around if 0 <= row < rows and 0 <= column < columns]

    def local_flow(self, cell, cells):
        apart, areas = distance(self.vectors[cells], self.vectors[cell]), self.areas[cells]
        order = apart.argsort(kind="stable")
        within = apart[order][areas[order].cumsum() <= areas.sum() / 4]
        if not len(within):
            return self.headings[cell]
        if (reach := min(within[-1], 500)) == 0:
            return None
        weights = areas * (reach**2 - apart**2) / (reach**2 + apart**2) * (apart < reach)
        return heading(weights @ self.east[cells], weights @ self.north[cells])

    def walk(self, path, cells, turn):
        """The path carried on to its end, or a ring; and whether it is a ring."""
        path, kept = list(path), len(path)
        while (flow := self.local_flow(here := path[-1], cells)) is not None:
            ways = {cell: self.bearing(here, cell) for cell in self.neighbours(here)}
            if len(path) > 1:
                last = self.bearing(path[-2], here)
                ways = {cell: way for cell, way in ways.items() if abs(folded(way - last)) < 112.5}
            off = {cell: abs(folded(way - flow - turn)) for cell, way in ways.items()}
            best = max((cell for cell in off if off[cell] < 67.5), key=self.ivt.__getitem__, default=None)
            if best is None:
                break
            if not cells[best]:
                detours = [cell for cell in off if cells[cell] and cell not in path and off[cell] < 112.5]
                if not detours:
                    break
                path.append(max(detours, key=self.ivt.__getitem__))
            elif best in path:
                if len(ring := path[path.index(best) :]) >= 4:
                    return ring, True
                break
            else:
                path.append(best)
                kept = len(path)
        return path[:kept], False

    def axis(self, cells):
        start = np.unravel_index(np.where(cells, self.ivt, -1).argmax(), cells.shape)
        path, is_ring = self.walk([start], cells, 0)
        if is_ring:
            return path, True
        path, is_ring = self.walk(path[::-1], cells, 180)
        return path[::-1], is_ring

    def whirls(self, level):
        found = np.zeros(self.ivt.shape, bool)
        for cells in self.candidates(self.ivt >= level):
            sectors, (ring, is_ring) = np.digitize(self.headings[cells], [45, 135, 225, 315]), self.axis(cells)
            if is_ring and {0, 1, 2, 3} <= set(sectors):
                at = tuple(np.transpose(ring))
                turns = np.average(np.exp(1j * np.radians(self.lon[at])), weights=self.areas[at])
                eye = np.average(self.lat[at], weights=self.areas[at]), np.angle(turns, deg=True)
                outward = bearing(*eye, self.lat, self.lon)
                sense = np.sign(folded(outward[ring[int(len(ring) / 4 + 0.5)]] - outward[ring[0]]))
                found |= cells & (abs(folded(self.headings - outward - 90 * sense)) < 45)
        return self.filled(found)

    def is_river(self, cells):
        areas = self.areas[cells]
        mean = heading(areas @ self.east[cells], areas @ self.north[cells])
        spread = np.sqrt(np.average(folded(self.headings[cells] - mean) ** 2, weights=areas * self.ivt[cells]))
        if self.lat[cells].min() < 0 < self.lat[cells].max() or spread > 67.5:
            return False
        axis = [cell for cell in self.axis(cells)[0] if not self.is_trimmed[cell]]
        if len(axis) < 2:
            return False
        at = tuple(np.transpose(axis))
        points = unit_vectors(smoothed(self.lat[at]), smoothed(np.unwrap(self.lon[at], period=360)))
        legs = distance(points[:-1], points[1:])
        is_poleward = self.north[at] * np.sign(self.lat[at]) >= 0.25 * self.ivt[at]
        length = legs.sum() * len(axis) / (len(axis) - 1)
        return (
            legs[is_poleward[:-1] & is_poleward[1:]].sum() >= 1000 and length >= 2000 and length**2 / areas.sum() >= 2
        )

    def tags(self, levels):
        whirls, tags = self.whirls(levels[0]), np.zeros(self.ivt.shape, bool)
        for level in levels:
            for cells in self.candidates((self.ivt >= level) & ~whirls & ~tags):
                if self.is_river(cells):
                    tags |= cells
        return tags
