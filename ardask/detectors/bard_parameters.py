"""The parameter sets of a TECA-BARD ensemble, from a table."""

from pathlib import Path

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.types import Floats
from ardask.tabular.readings import Readings
from ardask.tabular.tables import Table, name_of, read_rows

COLUMNS = ("percentile", "half_width_deg", "least_area_km2")
# Ours: means of 128 equal clusters of the 1,024 members that O'Brien et al. (2020) published.
SUMMARY = Path(__file__).with_name("bard-summary.csv")
MOST_SETS = 16_384

# The low ends are excluded. A percentile under 1 is a fraction, and an area over the Earth's is in square metres.
_RANGES = ((1, 100), (0, 90), (-1e-9, 5.1e8))


def read_parameter_sets(table: Table) -> Floats:
    """A row for each parameter set, with the COLUMNS."""
    rows, name = read_rows(table), name_of(table)
    names = rows.head(50).map(lambda cell: cell.lower().replace(" ", "_").replace("-", "_"))
    top = next((line for line, row in names.iterrows() if set(COLUMNS) <= set(row)), None)
    if top is None:
        raise ArdaskError(f"{name}: needs a header with the columns {', '.join(COLUMNS)}")
    body = rows.loc[rows.index > top, [names.loc[top].tolist().index(one) for one in COLUMNS]]
    if not 0 < len(body) <= MOST_SETS:
        raise ArdaskError(f"{name}: has {len(body):,} members, where 1 to {MOST_SETS:,} are read")
    try:
        sets = Readings.parse(body.to_numpy(), rows.attrs["dialect"].separator).values
    except ArdaskError as error:
        raise ArdaskError(f"{name}: {error}") from None
    low, high = np.transpose(_RANGES)
    outside = np.argwhere(~((sets > low) & (sets <= high)))
    if len(outside):
        row, column = outside[0]
        raise ArdaskError(
            f"{name}, line {body.index[row]}: {body.iloc[row, column]!r} is no {COLUMNS[column]}; "
            f"write a number between {low[column]:z.0f} and {high[column]:,.0f}"
        )
    return sets
