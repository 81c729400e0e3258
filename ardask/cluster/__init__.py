"""Where work runs."""

from ardask.cluster.cluster import Cluster
from ardask.cluster.jobqueue import Jobs

__all__ = ["Cluster", "Jobs"]
