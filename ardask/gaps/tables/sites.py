"""The table of where each sensor stands."""

from ardask.core.errors import ArdaskError
from ardask.core.types import Floats
from ardask.tabular.places import coordinates, find_header
from ardask.tabular.tables import Table, name_of, read_rows


def read_sites(table: Table, names: list[str]) -> Floats:
    """The latitude and longitude of each named sensor."""
    rows, path = read_rows(table), name_of(table)
    cells = rows.to_numpy()
    top, axes = find_header(cells, path)
    body = cells[top + 1 :]
    wanted = [name.casefold() for name in names]
    labels = [[label.casefold() for label in body[:, one]] for one in range(cells.shape[1]) if one not in axes]
    listed = max(labels, key=lambda column: len(set(column) & set(wanted)), default=[])
    row_of = {label: row for row, label in enumerate(listed)}
    if absent := [name for name in names if name.casefold() not in row_of]:
        raise ArdaskError(
            f"{path}: has no row for the sensor {absent[0]!r}; list every sensor by its name in the table"
        )
    chosen = [row_of[name] for name in wanted]
    return coordinates(rows, top, axes, chosen, path)
