"""Which cells of a record are ever observed."""

from pathlib import Path

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.engine.cluster import Cluster
from ardask.engine.store import open_array
from ardask.gaps.network import Mask, ever
from ardask.reading.fields import read_fields
from ardask.reading.index import Archive
from ardask.reading.stores import FILLED, LEDGER, kind_of

_GLANCE = 32  # steps


def find_domain(archive: Archive, output: Path, cluster: Cluster) -> Mask:
    """The cells observed in the archive, or in steps that ``output`` holds from files that are gone."""
    # Where nothing is masked for good, a few steps show every cell and the record need not be read twice.
    domain = _observed(archive[:_GLANCE])
    if not domain.all() and len(archive) > _GLANCE:
        for observed in cluster.map(_observed, archive[_GLANCE:].blocks(), "finding the domain"):
            domain |= observed
    earlier = _domain_of_other_steps(output, archive)
    if earlier is None or earlier.shape != domain.shape:
        return domain
    if (domain & ~earlier).any():
        raise ArdaskError(
            f"{output}: this input observes {(domain & ~earlier).sum():,} cells that the steps already there lack; "
            "give their files too, or choose another output"
        )
    return earlier


def _observed(archive: Archive) -> Mask:
    return ever(~np.isnan(read_fields(archive).values))


def _domain_of_other_steps(output: Path, archive: Archive) -> Mask | None:
    if kind_of(output) != FILLED:
        return None
    try:
        finished = open_array(output, "time")[:][open_array(output, LEDGER)[:] != 0]
        return None if np.isin(finished, archive.timeline.seconds).all() else open_array(output, "domain")[:]
    except (FileNotFoundError, ValueError, IndexError, RuntimeError):
        return None  # The runner redoes whatever a kill or a bad disk has damaged.
