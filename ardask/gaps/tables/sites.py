"""The table of where each sensor stands."""

import re

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.types import Floats
from ardask.tabular.readings import Readings
from ardask.tabular.tables import Table, name_of, read_rows

_AXES = (re.compile(r"(.*[\W_])?lat", re.IGNORECASE), re.compile(r"(.*[\W_])?(lon|lng)", re.IGNORECASE))


def read_sites(table: Table, names: list[str]) -> Floats:
    """The latitude and longitude of each named sensor."""
    rows, path = read_rows(table), name_of(table)
    cells = rows.to_numpy()
    top, axes = _find_header(cells, path)
    body, wanted = cells[top + 1 :], [name.casefold() for name in names]
    labels = [[label.casefold() for label in body[:, one]] for one in range(cells.shape[1]) if one not in axes]
    listed = max(labels, key=lambda column: len(set(column) & set(wanted)), default=[])
    row_of = {label: row for row, label in enumerate(listed)}
    if absent := [name for name in names if name.casefold() not in row_of]:
        raise ArdaskError(
            f"{path}: has no row for the sensor {absent[0]!r}; list every sensor by its name in the table"
        )
    chosen = [row_of[name] for name in wanted]
    try:
        sites = Readings.parse(body[np.ix_(chosen, axes)], rows.attrs["dialect"].separator).values
    except ArdaskError as error:
        raise ArdaskError(f"{path}: {error}") from None
    for sensor, axis in np.argwhere(np.isnan(sites))[:1]:
        row = top + 1 + chosen[sensor]
        raise ArdaskError(f"{path}: line {rows.index[row]}: {cells[row, axes[axis]]!r} is not a coordinate")
    return sites


def _find_header(cells: np.ndarray, path: str) -> tuple[int, list[int]]:
    for top, line in enumerate(cells):
        found = [[column for column, cell in enumerate(line) if axis.match(cell)] for axis in _AXES]
        if all(found) and found[0][0] != found[1][0]:
            return top, [columns[0] for columns in found]
    raise ArdaskError(f"{path}: has no latitude and longitude columns; start it with the line sensor,lat,lon")
