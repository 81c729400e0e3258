"""ARTMIP keeps a regional catalogue's coverage in a file of its own, SOURCE.ar_mask.SCHEME.nc4, beside the tags."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ardask.fields.contents import Request
from ardask.fields.quantities import COVERAGE
from ardask.formats.files import open_container
from ardask.formats.paths import coverage_beside, is_coverage
from ardask.reading.source import Reference


def covered_tags(tags: NDArray[np.float32], covered: NDArray[np.bool_] | None) -> NDArray[np.float32]:
    """The tags as 1 or 0, and NaN where a cell is missing or not covered."""
    signs = np.sign(tags)
    if covered is not None:
        signs[~covered] = np.nan
    return signs


def read_coverage(paths: Sequence[str], request: Request, reference: Reference) -> NDArray[np.bool_] | None:
    """What all files of coverage cover: those that were given, and those named for the tags that were."""
    covered = []
    for path in sorted({*filter(is_coverage, paths), *coverage_beside(paths)}):
        with open_container(path) as container:
            field = replace(request, quantities=(COVERAGE,), var=None).field(container, COVERAGE)
            reference.require_grid(field.window)
            covered.append(field.first_map() > 0)
    return np.logical_and.reduce(covered) if covered else None
