"""Gridded tags on the working grid, for the steps that a model learns from."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.engine.cluster import Cluster
from ardask.kernels.shares import pack
from ardask.reading.fields import read_fields
from ardask.reading.index import Archive
from ardask.train.examples import Examples
from ardask.train.tags import index_tags


def read_footprints(examples: Examples, region: Region, grid: Grid) -> NDArray[np.uint8]:
    """The tagged share of each cell."""
    cluster = Cluster.ambient()
    archive = index_tags(examples.labels.tag_paths, region, cluster)
    steps, places = np.unique(np.searchsorted(archive.timeline.seconds, examples.label_seconds), return_inverse=True)
    footprints = np.empty((len(steps), *grid.shape), np.uint8)
    start = 0
    for block in cluster.map(partial(_shares, grid=grid), archive[steps].blocks(), "footprints"):
        footprints[start : start + len(block)] = block
        start += len(block)
    return footprints if len(places) == len(steps) else footprints[places]


def _shares(archive: Archive, grid: Grid) -> NDArray[np.uint8]:
    tags = np.sign(read_fields(archive).checked())
    if archive.reference.domain is not None:
        tags[:, ~archive.reference.domain] = np.nan
    return pack(archive.grid.convert(tags, grid))
