"""The method's definitions, written out literally with other libraries."""

import numpy as np
import pytest
from scipy import ndimage, sparse

GRAVITY = 9.80665


def regionprops(*args, **options):
    """CI runs tests/kernels on the newest Python too, for which scikit-image has no build."""
    return pytest.importorskip("skimage.measure").regionprops(*args, **options)


def filter_by_levels(field, anchors, step):
    filtered = np.zeros(field.shape)
    count = round(60 / step)
    for level in np.arange(count + 1) * 60 / count:
        components, _ = ndimage.label(field.astype(np.float64) > level)
        filtered[np.isin(components, components[anchors & (components > 0)])] = level
    return filtered


def evolution(field, source, coast):
    curve = np.zeros(60)
    linked_since = np.zeros(field.shape)
    for level in range(60, 0, -1):
        components, count = ndimage.label(field >= level)
        linking = []
        for cells in (components == number for number in range(1, count + 1)):
            if (cells & source).any() and (cells & coast).any():
                linked_since[cells] = max(linked_since[cells].max(), level)
                linking.append((linked_since[cells].max(), cells.sum()))
        curve[level - 1] = max(linking, default=(0, 0))[1] / field.size
    return curve


def pacific_masks(lat, lon):
    lon, lat = np.meshgrid(lon, lat)
    south = (lat >= 22.8) & (lon > -0.758 * lat - 95.1132)
    return lat < 22.8, np.where(lat > 47.8, lon > -1.411 * lat - 58.465, np.where(lat > 40.25, lon > -125.5, south))


def cell_areas(lat, lon, radius):
    """Of a global grid."""
    edges = np.radians([-90, *(lat[1:] + lat[:-1]) / 2, 90])
    return radius**2 * np.diff(np.sin(edges))[:, None] * np.full(len(lon), 2 * np.pi / len(lon))


def periodic_labels(mask, structure=None):
    labels, count = ndimage.label(mask, structure)
    seam = [
        (labels[row, 0], labels[other, -1])
        for row in range(len(mask))
        for other in range(len(mask))
        if abs(row - other) <= (structure is not None)
    ]
    pairs = np.array([(0, 0), *(pair for pair in seam if all(pair))])
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count + 1, count + 1))
    return sparse.csgraph.connected_components(graph, directed=False)[1][labels]


def large(mask, areas, least, structure=None):
    labels = periodic_labels(mask, structure)
    return mask & (np.bincount(labels.ravel(), areas.ravel())[labels] >= least)


def bard_votes(ivt, lat, lon, members):
    votes = np.zeros(ivt.shape, int)
    for percentile, half_width, least in members:
        damped = ivt * (1 - np.exp(-np.log(2) * (lat / half_width) ** 2))[:, None]
        votes += large(
            damped >= np.percentile(damped, percentile), cell_areas(lat, lon, 6378.137), least, np.ones((3, 3))
        )
    return votes


def unit_vectors(lat, lon):
    lat, lon = np.radians(np.broadcast_arrays(lat, lon))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def tempest(ivt, lat, lon, degrees, highest, least):
    cells, laplacian = unit_vectors(lat[:, None], lon).reshape(-1, 3), np.zeros(ivt.size)
    turns, reach, values = np.radians(45 * np.arange(8))[:, None], np.radians(degrees), ivt.ravel().astype(float)
    for cell, centre in enumerate(cells):
        east = np.cross([0, 0, 1], centre) / np.hypot(*centre[:2])
        points = np.cos(reach) * centre + np.sin(reach) * (
            np.cos(turns) * east + np.sin(turns) * np.cross(centre, east)
        )
        for other in set((points @ cells.T).argmax(axis=1)) - {cell}:
            laplacian[cell] += 0.5 * (values[other] - values[cell]) / np.arccos(centre @ cells[other]) ** 2
    steep = (laplacian.reshape(ivt.shape) <= highest) & (np.abs(lat) >= 15)[:, None]
    return large(steep, cell_areas(lat, lon, 6371.22), least)


def reid(ivt, lat, lon):
    """For a regional, regular grid."""
    tags, spacing = np.zeros(ivt.shape, bool), (lat[1] - lat[0], lon[1] - lon[0])
    for one in regionprops(ndimage.label(ivt > 250, np.ones((3, 3)))[0], spacing=spacing):
        # The orientation is the long axis's angle from the direction of rising rows, which is north.
        middle, half = lat[0] + one.centroid[0], one.axis_major_length / 2
        end = unit_vectors(middle + half * np.cos(one.orientation), half * np.sin(one.orientation))
        length = 2 * 6371 * np.arccos(min(end @ unit_vectors(middle, 0), 1))
        is_slanted = 90 - abs(np.degrees(one.orientation)) > 10
        is_narrow = one.axis_major_length >= 2 * one.axis_minor_length
        tags[tuple(one.coords.T)] = length > 2000 and is_narrow and is_slanted and abs(middle) > 5
    return tags


def persistence(ivt, lat, lon, least_persistence=0.1, **settings):
    """Level by level, on a regular grid. NaN where a cell is missing."""
    own = {"ratio_from": 2, "width_from_km": 2000, "width_to_km": 1000, "lat_from": 15, "ivt_from": 250} | settings
    is_periodic, eight = np.isclose(len(lon) * (lon[1] - lon[0]), 360), np.ones((3, 3))
    edges = np.radians(np.append(lat - (lat[1] - lat[0]) / 2, lat[-1] + (lat[1] - lat[0]) / 2).clip(-90, 90))
    areas = 6371**2 * np.diff(np.sin(edges))[:, None] * np.full(len(lon), np.radians(lon[1] - lon[0]))
    vectors, missing = unit_vectors(lat[:, None], lon), np.isnan(ivt)
    beside = ndimage.maximum_filter(missing, 3, mode=("constant", "wrap" if is_periodic else "constant"))
    total, doubtful = np.zeros(ivt.shape), missing.copy()

    def ramp(x, a, b):
        return np.clip((x - a) / (b - a), 0, 1)

    for level in 20 * np.exp(0.04 * np.arange(160)):
        inside = ivt >= level
        labels = periodic_labels(inside, eight) if is_periodic else ndimage.label(inside, eight)[0]
        for cells in (labels == label for label in np.unique(labels[inside])):
            mean = np.average(vectors[cells], 0, areas[cells])
            length = max(6371 * np.sqrt(12 * max(1 - mean @ mean, 0)), 1)
            width = areas[cells].sum() / length
            latitude = np.arcsin(min(np.average(np.abs(vectors[cells][:, 2]), 0, areas[cells]), 1))
            strong = ramp(level / np.cos(latitude), own["ivt_from"], 450)
            if beside[cells].any():
                doubtful[cells] |= strong > 0
                continue
            shape = ramp(length, 1000, 2000) * ramp(length / width, own["ratio_from"], 3)
            shape *= ramp(width, own["width_from_km"], own["width_to_km"])
            total[cells] += 0.04 * shape * ramp(np.degrees(latitude), own["lat_from"], 25) * strong
    return np.where(doubtful & (total < least_persistence), np.nan, total)


def wille(over, lat, lon, periodic=True):
    tags = np.zeros_like(over)

    def runs(held):
        places = np.flatnonzero(held)
        return np.split(places, np.flatnonzero(np.diff(places) > 1) + 1) if len(places) else []

    for sign in (-1, 1):
        band = np.flatnonzero((sign * lat >= 37.5) & (sign * lat <= 85))[::sign]
        if not over[band].any():
            continue
        rows = band[max(runs(over[band].any(axis=1)), key=lambda run, band=band: over[band[run]].sum())]
        columns = np.flatnonzero(over[rows].any(axis=0))
        groups = np.split(columns, np.flatnonzero(np.diff(lon[columns]) > 20) + 1)
        if periodic and lon[columns[0]] + 360 - lon[columns[-1]] < 20:
            groups = [np.append(groups[-1], groups[0]), *groups[1:-1]] if groups[1:] else []
        for group in groups:
            for run in runs(over[np.ix_(rows, group)].any(axis=1)):
                if np.ptp(lat[rows[run]]) > 20:
                    tags[np.ix_(rows[run], group)] = over[np.ix_(rows[run], group)]
    return tags


def mundhenk(anomaly, east, north, lat, lon, limits):
    """On a box."""
    p94, p95, p97, p98 = limits
    phi, tags = np.radians(lat), np.zeros(anomaly.shape, bool)
    dx = 6371 * np.cos(phi) * np.radians(lon[1] - lon[0])
    dy = (111.132954 - 0.559822 * np.cos(2 * phi) + 0.001175 * np.cos(4 * phi)) * (lat[1] - lat[0])
    for one in regionprops(ndimage.label(anomaly > p94)[0], anomaly.astype(float)):
        (y, x), (height, width) = one.coords.T, one.image.shape
        a, b, row = one.axis_major_length, one.axis_minor_length, one.centroid_weighted[0]
        centre, aspect, mean = abs(np.interp(row, range(len(lat)), lat)), a / (b if b > 1e-6 else 1), one.intensity_mean
        length = a * (width * dx[int(row)] + height * dy[int(row)]) / (width + height)
        area, angles = (dx * dy)[y].sum(), np.degrees(np.arctan2(north[y, x], east[y, x])) % 360
        holes = ndimage.binary_fill_holes(one.image, np.ones((3, 3))).sum() - len(y)
        tags[y, x] = not (
            (area < 300_000 or length < 1400 or aspect < 1.4 or mean < p95)
            or (centre < 21 and angles.std() > 100)
            or (centre < 16 and one.eccentricity > 0.85 and mean > p98 and one.extent > 0.5)
            or (centre < 16 and holes >= 5)
            or (centre <= 16 and 170 < angles.mean() < 230 and (aspect < 4.5 or mean < p97 or area > 900_000))
        )
    return tags


def climatology(data):
    """Of IVT, vIVT and IWV on a globe, with the names and dimensions of the file."""
    ivt, month, lat = data.IVT.values.astype(float), data.time.dt.month.values, data.lat.values
    areas, months = cell_areas(lat, data.lon.values, 1), range(1, 13)
    windows = [ivt[(month - one + 2) % 12 <= 4] for one in months]
    levels = np.array([np.nanpercentile(one, [85, 87.5, 90, 92.5, 95], 0, method="hazen") for one in windows])
    for level in levels.reshape(-1, *ivt.shape[1:]):
        floors = []
        for rows in (lat <= 0, lat >= 0):
            order = level[rows].ravel().argsort()
            sizes = areas[rows].ravel()[order]
            floors.append(np.interp(0.05, (sizes.cumsum() - sizes / 2) / sizes.sum(), level[rows].ravel()[order]))
        level[:] = np.maximum(level, np.interp(np.sign(lat), (-1, 1), floors)[:, None])
    poleward = (data.vIVT * np.sign(data.lat)).clip(0).values
    daily = data.IVT[data.time.dt.hour % 6 == 0].astype(float).resample(time="D").mean()
    is_360 = daily.time.dt.calendar == "360_day"
    date = (100 * daily.time.dt.month + daily.time.dt.day).values
    is_leap_day = (date == 229) & (not is_360)
    dates = np.unique(date[~is_leap_day])
    spectrum = np.fft.rfft([daily.values[date == one].mean(axis=0) for one in dates], axis=0)
    spectrum[3] /= 2
    spectrum[4:] = 0
    cycle = np.fft.irfft(spectrum, len(dates), axis=0)[np.searchsorted(dates, date)]
    anomalies = (daily - cycle).sel(lat=slice(0, 70))
    anomalies = anomalies[:, :, (anomalies.lon % 360 >= 180) & (anomalies.lon % 360 <= 260)]
    terms = [spectrum[0].real, *(2 * part for one in spectrum[1:4] for part in (one.real, -one.imag))]
    return {
        "guan_waliser": levels,
        "wille": np.array([np.nanpercentile(poleward[month == one], 98, 0) for one in months]),
        "wille_iwv": np.array([np.nanpercentile(data.IWV.values[month == one], 98, 0) for one in months]),
        "mundhenk_cycle": np.array(terms) / len(dates),
        "mundhenk_limits": np.percentile(anomalies, [94, 95, 97, 98]),
    }


def spells(series, hours):
    """The first and last step, and Ralph's rank, of each run of IVT of 250 or more."""
    found = []
    for (run,) in ndimage.find_objects(ndimage.label(np.asarray(series) >= 250)[0]):
        rank, length = min(int(max(series[run]) // 250), 5), hours * (run.stop - run.start)
        found.append((run.start, run.stop - 1, min(5, rank - 1 if length < 24 else rank + 1 if length >= 48 else rank)))
    return found


def column_integral(values, pressures, ground):
    """From the ground to 300 hPa, of levels that go upward."""
    above = pressures <= ground
    rising, profile = pressures[above][::-1], values[above][::-1]
    points = np.unique([30_000, ground, *rising[rising > 30_000]])
    return np.trapezoid(np.interp(points, rising, profile), points) / GRAVITY
