"""From whatever the user gives to a source."""

from dataclasses import replace
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.region import RegionLike, load_region
from ardask.core.timeline import parse_duration
from ardask.fields.naming import Var, var_text
from ardask.fields.quantities import WATER_VAPOUR, Quantity
from ardask.formats.paths import Paths
from ardask.reading.arrays import Data, region_of, wrap_array
from ardask.reading.indexing import Spread, index_archive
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
    exclude: PathLike | None = None,
) -> Source:
    """The steps in time order, each once. ``exclude`` is our own output, which may lie in an input folder."""
    chosen_region, names = load_region(region) if region else region_of(inputs), var_text(var)
    if every:
        parse_duration(every)
    source: Source
    if isinstance(inputs, Data):
        source = _in_time_order(wrap_array(inputs, chosen_region, quantities, names))
    else:
        source = index_archive(inputs, chosen_region, quantities, names, spread, exclude)
    rows = source.timeline.select(start, end)
    if not len(rows):
        raise ArdaskError(f"no step lies between --start and --end; the input runs {source.timeline.period}")
    return thinned(source.selected(rows), every)


def thinned(source: Source, every: str | None) -> Source:
    return replace(source.selected(source.timeline.select(every=every)), every=every) if every else source


def _in_time_order(source: Source) -> Source:
    source = source[np.argsort(source.timeline.seconds, kind="stable")]
    if len(repeats := np.flatnonzero(np.diff(source.timeline.seconds) == 0)):
        raise ArdaskError(
            f"{source.reference.path}: has two steps at {source.timeline[repeats[0]].iso()[0]}; "
            "keep one, as with .drop_duplicates('time')"
        )
    return source
