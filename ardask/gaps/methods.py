"""The methods by name, on a network of sensors or on maps, and what they all guarantee."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.gaps import METHODS
from ardask.gaps.factorization import fill_mf
from ardask.gaps.linear import fill_linear
from ardask.gaps.network import Floats, Mask, Network

NEED_SITES = ("dmf3", "dmf4")
_USE_CALENDAR = ("dmf2", "dmf4")
_NEIGHBOURS = 4


def require_method(method: str, *, has_sites: bool = True) -> None:
    if method not in METHODS:
        raise ArdaskError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    if method in NEED_SITES and not has_sites:
        raise ArdaskError(f"{method} embeds each sensor's position; give the coordinates with --sites")


def fill_network(network: Network, method: str = "auto") -> Floats:
    """The values with no gap left. Observed ones are unchanged, and estimates stay within their range."""
    require_method(method, has_sites=network.sites is not None)
    observed = network.observed
    if observed.all():
        return network.values.copy()
    if not observed.any():
        raise ArdaskError("there is no observed value to fill from")
    reporting = network.reporting
    part = network.part(reporting)
    estimates = part.values if part.observed.all() else _estimate(part, method)
    estimates = np.where(part.observed, part.values, estimates.clip(np.nanmin(part.values), np.nanmax(part.values)))
    filled = np.empty_like(network.values)
    filled[:, reporting] = estimates
    if not reporting.all():
        filled[:, ~reporting] = _from_other_sensors(estimates, network.sites, reporting)
    return filled


def _estimate(network: Network, method: str) -> Floats:
    if method == "linear":
        return fill_linear(network)
    if method == "mf":
        return fill_mf(network)
    # scikit-learn and JAX each take a second or more to import, in every worker.
    if method == "auto":
        from ardask.gaps.boosted import fill_boosted

        return fill_boosted(network)
    from ardask.gaps.deep import fill_dmf

    return fill_dmf(network, calendar=method in _USE_CALENDAR, position=method in NEED_SITES)


def _from_other_sensors(values: Floats, sites: Floats | None, reporting: Mask) -> Floats:
    """For sensors that never report: their nearest neighbours by inverse distance, or else the network's median."""
    if sites is None:
        return np.median(values, axis=1, keepdims=True)
    ranks = range(1, min(_NEIGHBOURS, values.shape[1]) + 1)
    distances, nearest = KDTree(sites[reporting]).query(sites[~reporting], ranks)
    weights = 1 / (np.square(distances) + 1e-12)
    return (values[:, nearest] * weights).sum(2) / weights.sum(1)


def cells_as_sensors(fields: Floats, seconds: NDArray[np.int64], grid: Grid, domain: Mask) -> Network:
    rows, columns = domain.nonzero()
    return Network(fields[:, domain], seconds, np.stack([grid.lat[rows], grid.lon[columns]], 1))


def fill_maps(
    fields: NDArray[np.float32], seconds: NDArray[np.int64], grid: Grid, domain: Mask, method: str = "auto"
) -> NDArray[np.float32]:
    """(time, lat, lon) maps with no gap left inside ``domain``, and NaN outside it."""
    if method == "auto":
        from ardask.gaps.motion import fill_motion

        filled = fill_motion(fields, seconds, grid.spacing)
    else:
        filled = np.empty_like(fields)
        filled[:, domain] = fill_network(cells_as_sensors(fields, seconds, grid, domain), method)
    filled[:, ~domain] = np.nan
    return filled
