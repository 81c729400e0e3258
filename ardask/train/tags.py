"""One label a step from a gridded AR catalogue."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.region import DEFAULT_REGION, RegionLike
from ardask.engine.cluster import Cluster
from ardask.kernels.rules import apply_rule, require_rule
from ardask.reading.fields import read_fields
from ardask.reading.index import Archive
from ardask.reading.indexing import index_archive
from ardask.reading.paths import Inputs
from ardask.reading.quantities import TAGS


def index_tags(inputs: Inputs, region: RegionLike, cluster: Cluster, **selection: Any) -> Archive:
    archive = index_archive(inputs, region, quantity=TAGS, cluster=cluster, **selection)
    if archive.problems:
        raise ArdaskError(listing(archive.problems))
    return archive


def make_labels(
    inputs: Inputs,
    region: RegionLike = DEFAULT_REGION,
    rule: str = "both",
    *,
    cluster: Cluster | None = None,
    **selection: str | None,
) -> xr.DataArray:
    """1 where a step is an AR under the rule, 0 where it is not, and NaN where missing tags leave that open."""
    require_rule(rule)
    cluster = cluster or Cluster.ambient()
    archive = index_tags(inputs, region, cluster, **selection)
    source, coast = archive.region.masks(archive.grid)
    covered = archive.reference.domain
    if covered is not None and not covered[coast if rule == "landfall" else coast | source].all():
        raise ArdaskError(
            f"{archive.reference.path}: its ar_binary_mask does not cover the anchors of {archive.region.name!r}, "
            "where its zeros would pass for no AR; choose a --region that the catalogue covers"
        )
    label = partial(_label, source=source, coast=coast, rule=rule)
    labels = np.concatenate(list(cluster.map(label, archive.blocks(), "labels")))
    return xr.DataArray(labels, {"time": archive.timeline.dates()}, "time", "ar", {"rule": rule})


def _label(archive: Archive, source: NDArray[np.bool_], coast: NDArray[np.bool_], rule: str) -> NDArray[np.float32]:
    tags = read_fields(archive).checked()
    labels = apply_rule(tags > 0, source, coast, rule).astype(np.float32)
    doubtful = np.flatnonzero((labels == 0) & np.isnan(tags.sum(axis=(1, 2))))
    # A "no" stands only if it would also stand were every missing cell tagged.
    labels[doubtful[apply_rule(tags[doubtful] != 0, source, coast, rule)]] = np.nan
    return labels
