"""Imported by the fork server, to do once what every worker would do on its first block."""

import gc
from importlib import import_module

from ardask.engine.settings import ALLOCATIONS_A_COLLECTION

gc.set_threshold(ALLOCATIONS_A_COLLECTION)
for name in ("distributed", "dask.array", "ardask.reading.opening", "ardask.engine.runner"):
    import_module(name)
# numba sets its compiler up at the first call of any kernel, even a cached one.
import_module("ardask.kernels.sketch").known_and_peaks(import_module("numpy").zeros((0, 1, 1), "float32"))
