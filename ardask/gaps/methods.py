"""The methods by name, on a network of sensors or on maps, and what they all guarantee."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ardask.core.choices import FILLERS
from ardask.core.errors import ArdaskError, require_choice
from ardask.core.grid import Grid
from ardask.core.types import Bools, Floats
from ardask.gaps.factorization import fill_mf
from ardask.gaps.linear import fill_linear
from ardask.gaps.sensors import SensorSeries

NEED_SITES = ("dmf3", "dmf4")
_USE_CALENDAR = ("dmf2", "dmf4")
_NEIGHBOURS = 4


def require_method(method: str, *, has_sites: bool = True) -> None:
    require_choice("method", method, FILLERS)
    if method in NEED_SITES and not has_sites:
        raise ArdaskError(f"{method} embeds each sensor's position; give the coordinates with --sites")


def fill_sensors(series: SensorSeries, method: str = "auto") -> Floats:
    """The values with no gap left. Observed ones are unchanged, and estimates stay within their range."""
    require_method(method, has_sites=series.sites is not None)
    observed = series.observed
    if observed.all():
        return series.values.copy()
    if not observed.any():
        raise ArdaskError("there is no observed value to fill from")
    reporting = series.reporting
    part = series.part(reporting)
    estimates = part.values if part.observed.all() else _estimate(part, method)
    estimates = np.where(part.observed, part.values, estimates.clip(np.nanmin(part.values), np.nanmax(part.values)))
    filled = np.empty_like(series.values)
    filled[:, reporting] = estimates
    if not reporting.all():
        filled[:, ~reporting] = _from_other_sensors(estimates, series.sites, reporting)
    return filled


def _estimate(series: SensorSeries, method: str) -> Floats:
    if method == "linear":
        return fill_linear(series)
    if method == "mf":
        return fill_mf(series)
    # scikit-learn and JAX each take a second or more to import, in every worker.
    if method == "auto":
        from ardask.gaps.boosted import fill_boosted

        return fill_boosted(series)
    from ardask.gaps.deep import fill_dmf

    return fill_dmf(series, calendar=method in _USE_CALENDAR, position=method in NEED_SITES)


def _from_other_sensors(values: Floats, sites: Floats | None, reporting: Bools) -> Floats:
    """Estimate sensors that never report: from their nearest by inverse distance, or else as the median of all."""
    if sites is None:
        return np.median(values, axis=1, keepdims=True)
    ranks = range(1, min(_NEIGHBOURS, values.shape[1]) + 1)
    distances, nearest = KDTree(sites[reporting]).query(sites[~reporting], ranks)
    weights = 1 / (np.square(distances) + 1e-12)
    return (values[:, nearest] * weights).sum(2) / weights.sum(1)


def cells_as_sensors(fields: Floats, seconds: NDArray[np.int64], grid: Grid, domain: Bools) -> SensorSeries:
    rows, columns = domain.nonzero()
    return SensorSeries(fields[:, domain], seconds, np.stack([grid.lat[rows], grid.lon[columns]], 1))


def fill_maps(
    fields: NDArray[np.float32], seconds: NDArray[np.int64], grid: Grid, domain: Bools, method: str = "auto"
) -> NDArray[np.float32]:
    """(time, lat, lon) maps with no gap left inside ``domain``, and NaN outside it."""
    if method == "auto":
        from ardask.gaps.motion import fill_motion

        filled = fill_motion(fields, seconds, grid.spacing)
    else:
        filled = np.empty_like(fields)
        filled[:, domain] = fill_sensors(cells_as_sensors(fields, seconds, grid, domain), method)
    filled[:, ~domain] = np.nan
    return filled
