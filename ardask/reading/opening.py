"""From whatever the user gives to a source."""

from dataclasses import replace
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.region import RegionLike, load_region
from ardask.core.timeline import parse_duration
from ardask.fields.naming import Var, var_text
from ardask.fields.quantities import COVERAGE, WATER_VAPOUR, Quantity
from ardask.formats.paths import Paths
from ardask.grids.remap import Remapping
from ardask.reading.arrays import Data, region_of, wrap_array
from ardask.reading.indexing import Spread, index_archive
from ardask.reading.members import chosen, require_one_series, settled, told_apart
from ardask.reading.source import Source

type Inputs = Paths | Data


def open_source(
    inputs: Inputs,
    region: RegionLike | None,
    spread: Spread,
    quantities: tuple[Quantity, ...] = WATER_VAPOUR,
    *,
    var: Var | None = None,
    start: Any = None,
    end: Any = None,
    every: str | None = None,
    member: Any = None,
    issued: Any = None,
    grid: PathLike | None = None,
    working_grid: float | None = None,
    exclude: PathLike | None = None,
    several: bool = False,
) -> Source:
    """The steps by series and time, each once. ``exclude`` is our own output, which may lie in an input folder.

    Only with ``several`` may there be more than one member or forecast.
    """
    chosen_region = load_region(region) if region else region_of(inputs)
    names = var_text(var)
    if every:
        parse_duration(every)
    source: Source
    remapping = Remapping.of(grid, working_grid)
    if isinstance(inputs, Data):
        source = _in_time_order(wrap_array(inputs, chosen_region, quantities, names, remapping))
    else:
        source = index_archive(inputs, chosen_region, quantities, names, spread, remapping, exclude)
    if COVERAGE in quantities and (covered := source.grid.covered) is not None:
        source = replace(source, coverage=covered if source.coverage is None else covered & source.coverage)
    source = chosen(source, member, issued)
    rows = source.timeline.select(start, end)
    if not len(rows):
        raise ArdaskError(f"no step lies between --start and --end; the input runs {source.timeline.period}")
    source = settled(source.selected(rows))
    return thinned(source if several else require_one_series(source), every)


def thinned(source: Source, every: str | None) -> Source:
    return replace(source.selected(source.timeline.select(every=every)), every=every) if every else source


def _in_time_order(source: Source) -> Source:
    source = told_apart(source)
    repeats = np.flatnonzero(np.diff(source.timeline.keys) == 0)
    if len(repeats):
        raise ArdaskError(
            f"{source.reference.path}: has two steps at {source.timeline[repeats[0]].iso()[0]}; "
            "keep one, as with .drop_duplicates('time')"
        )
    return source
