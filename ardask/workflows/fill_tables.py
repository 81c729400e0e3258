"""Filling a sensor table, from file to file."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.gaps.hiding import runs
from ardask.gaps.methods import fill_network, require_method
from ardask.gaps.network import Network
from ardask.gaps.tables.sheet import Sheet, read_sheet
from ardask.gaps.tables.sites import read_sites
from ardask.reading.tables import read_rows, write_rows

if TYPE_CHECKING:
    from ardask.workflows.fill_evaluation import Evaluation

MISSING_IN_TRIAL = 0.4
LEAST_HIDDEN = 0.1

Markers = str | float | Collection[str | float]


@dataclass(frozen=True)
class FilledTable:
    path: Path
    flags: Path
    sensors: int
    steps: int
    filled: int
    notes: list[str]

    def __str__(self) -> str:
        share = self.filled / (self.sensors * self.steps)
        counts = f"{self.sensors:,} sensors, {self.steps:,} steps; {self.filled:,} values ({share:.1%}) filled"
        return "\n".join([f"{self.path}: {counts}, flagged in {self.flags.name}", *self.notes])


def fill_table(
    table: PathLike, output: PathLike, method: str = "auto", *, missing: Markers = (), sites: PathLike | None = None
) -> FilledTable:
    """Write the table with its gaps filled, and beside it ``NAME.flags.csv`` with a 1 for each filled cell."""
    require_method(method, has_sites=sites is not None)
    output = Path(output)
    require_free(output, [table, *([sites] if sites else [])])
    sheet, network = _read(table, missing, sites)
    filled = fill_network(network, method)
    # The flags are what shows the output to be ours, so they go first.
    write_rows(sheet.flags(), flags_path(output))
    write_rows(sheet.with_values(filled), output)

    notes = [f"{place} is not a time, so its values were copied as they are" for place in sheet.passed_over[:5]]
    if silent := [name for name, reports in zip(sheet.names, network.reporting, strict=True) if not reports]:
        source = "the nearest sensors" if sites else "the network's median"
        names = ", ".join(silent[:10]) + (f" and {len(silent) - 10:,} more" if silent[10:] else "")
        notes.append(f"never observed, and so taken from {source}: {names}")
    if network.observed.all() and (zeros := (network.values == 0).mean()) > 0.01:
        notes.append(f"{zeros:.0%} of the values are 0; if that means missing, add --missing 0")
    steps, sensors = filled.shape
    return FilledTable(output, flags_path(output), sensors, steps, int((~network.observed).sum()), notes)


def evaluate_table(
    table: PathLike,
    output: PathLike,
    method: str | None = None,
    *,
    missing: Markers = (),
    sites: PathLike | None = None,
) -> "Evaluation":
    """Hide runs of known values and score the methods on them. The report and scores go beside ``output``."""
    from ardask.workflows.fill_evaluation import Trial, contenders, run_trial

    sheet, network = _read(table, missing, sites)
    share = max(1 - (1 - MISSING_IN_TRIAL) / network.observed.mean(), LEAST_HIDDEN)
    hidden = runs(network.observed, share, np.random.default_rng(0))
    rest = network.hiding(hidden)
    trial = Trial(
        network.values, hidden, sheet.names, lambda one: fill_network(rest, one), Path(table).name, "runs", "sensors"
    )
    return run_trial(trial, contenders(method, has_sites=sites is not None), Path(output))


def _read(table: PathLike, missing: Markers, sites: PathLike | None) -> tuple[Sheet, Network]:
    sheet = read_sheet(table, [str(one) for one in ([missing] if isinstance(missing, str | int | float) else missing)])
    return sheet, Network(sheet.values, sheet.seconds, read_sites(sites, sheet.names) if sites else None)


def flags_path(output: Path) -> Path:
    return output.with_suffix(".flags.csv")


def require_free(output: Path, inputs: Collection[PathLike]) -> None:
    """Refuse to replace an input, or anything but an earlier filled table and its flags."""
    if output.is_dir():
        raise ArdaskError(f"{output}: is a folder; name a file for the filled table")
    flags = flags_path(output)
    taken = [path for path in (output, flags) if path.exists()]
    for path in taken:
        if any(path.samefile(one) for one in inputs):
            raise ArdaskError(f"{path}: is an input, and would be overwritten; choose another output")
    if taken and not _are_ours(output, flags):
        raise ArdaskError(f"{taken[0]}: exists and was not written by ardask fill; choose another output")


def _are_ours(output: Path, flags: Path) -> bool:
    try:
        sheet = read_sheet(flags)
        same_shape = not output.exists() or read_rows(output).shape == sheet.rows.shape
    except (ArdaskError, OSError):
        return False
    return same_shape and bool(np.isin(sheet.values, (0, 1)).all())
