"""A catalogue's folder, as its users read it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import StringIO
from pathlib import Path

import pandas as pd

from ardask.catalogue.ensemble import ENSEMBLE
from ardask.catalogue.frequency import FREQUENCY
from ardask.catalogue.masks import mask_files
from ardask.catalogue.receipts import OUTDATED, our_file, require_unedited
from ardask.catalogue.summaries import SUMMARIES
from ardask.catalogue.tables import REGION_LANDFALLS, TABLES
from ardask.core.errors import ArdaskError
from ardask.core.files import PARTIAL, ResultFile
from ardask.core.series import ISSUED, MEMBER
from ardask.core.words import counted
from ardask.detectors.schemes import PARAMETERS_COPY
from ardask.engine.runner import Summary
from ardask.formats.stores import CATALOGUE_STORE, CLIMATOLOGY_COPY, STEPS_TABLE, TRANSPORT_STORE
from ardask.models.model_file import MODEL_COPY
from ardask.tabular.dates import parse_times

EVENTS, REPORT = "events.csv", "report.html"

_TIMES = ("time", "start", "end", "peak_time", ISSUED)
_TYPES = {
    "ar": "Int8",
    "cyclone": "Int8",
    "site": "string",
    MEMBER: "string",
    "ar_scale": "Int8",
    "split_from": "Int64",
    "merged_into": "Int64",
    "tracks": "string",
}


def read_table(path: Path | StringIO, calendar: str) -> pd.DataFrame:
    """Read a table that ardask wrote, with times as times."""
    if isinstance(path, Path) and not path.exists():
        raise ArdaskError(f"{path}: this catalogue has no such table, which needs masks, and for a region's a --region")
    # A site may be called NA.
    table = pd.read_csv(path, dtype=_TYPES | dict.fromkeys(_TIMES, object), keep_default_na=False, na_values="")
    if MEMBER in table and table[MEMBER].str.isdecimal().all():
        table[MEMBER] = table[MEMBER].astype(int)
    return with_times(table, calendar)


def with_times(table: pd.DataFrame, calendar: str) -> pd.DataFrame:
    return table.assign(**{name: parse_times(table[name], calendar).dates() for name in _TIMES if name in table})


@dataclass(frozen=True)
class Catalogue:
    """A catalogue's tables, with times as times. Those that may be large are read when they are first asked for.

    Attributes:
        folder: Where it lies.
        steps: A row for each step.
        events: A row for each event, or None without a region.
        masks: Its yearly files of maps.
        counts: Of AR steps, events, objects, tracks and landfalls, as far as it has them.
        notes: What the command would print about it.
    """

    folder: Path
    steps: pd.DataFrame
    events: pd.DataFrame | None
    masks: list[Path]
    summary: Summary
    counts: dict[str, int]
    notes: list[str] = field(default_factory=list)

    def _read(self, name: str) -> pd.DataFrame:
        return read_table(self.folder / f"{name}.csv", self.summary.timeline.calendar)

    @cached_property
    def objects(self) -> pd.DataFrame:
        """A row for each object of each step."""
        return self._read("objects")

    @cached_property
    def tracks(self) -> pd.DataFrame:
        """A row for each track."""
        return self._read("tracks")

    @cached_property
    def landfalls(self) -> pd.DataFrame:
        """A row for each landfall, on any shore."""
        return self._read("landfalls")

    @cached_property
    def region_landfalls(self) -> pd.DataFrame:
        """A row for each landfall on the region's coast."""
        return self._read("region_landfalls")

    @cached_property
    def monthly(self) -> pd.DataFrame:
        """A row for each calendar month."""
        return self._read("monthly")

    @cached_property
    def yearly(self) -> pd.DataFrame:
        """A row for each calendar year."""
        return self._read("yearly")

    @cached_property
    def water_yearly(self) -> pd.DataFrame:
        """A row for each water year."""
        return self._read("water_yearly")

    @cached_property
    def trends(self) -> pd.DataFrame:
        """A row for each measure of those two."""
        return self._read("trends")

    def repeated(self) -> Catalogue:
        return replace(self, summary=self.summary.repeated())

    def __str__(self) -> str:
        found = ", ".join(counted(number, what) for what, number in self.counts.items())
        return "\n".join([str(self.summary), *self.notes, f"{found}; see {self.folder / REPORT}"])


@dataclass(frozen=True)
class Catalogues(Mapping[str, Catalogue]):
    """A `Catalogue` for each of several schemes, and one named consensus, by their names.

    Attributes:
        folder: Where their folders and their joint report lie.
        iou: For each pair of schemes, the area that both tag over the area that either does.
        notes: What the command would print, such as the schemes that were left out.
    """

    folder: Path
    each: Mapping[str, Catalogue]
    iou: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> Catalogue:
        return self.each[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.each)

    def __len__(self) -> int:
        return len(self.each)

    def repeated(self) -> Catalogues:
        return replace(self, each={name: one.repeated() for name, one in self.items()})

    def __str__(self) -> str:
        last = f"Where the schemes agree and differ: {self.folder / REPORT}"
        return "\n\n".join([*map(str, self.values()), "\n".join([*self.notes, last])])


def joint_file(folder: Path) -> ResultFile:
    return ResultFile(folder / REPORT, "a report on several schemes")


def require_ours(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ArdaskError(f"{folder}: exists and is not a folder; choose another output")
    if not (folder / CATALOGUE_STORE).exists():
        names = (
            STEPS_TABLE,
            EVENTS,
            REPORT,
            MODEL_COPY,
            *TABLES,
            FREQUENCY,
            PARAMETERS_COPY,
            CLIMATOLOGY_COPY,
            TRANSPORT_STORE,
        )
        paths = [*(folder / name for name in names), *mask_files(folder)]
        if stray := next(filter(Path.exists, paths), None):
            raise ArdaskError(
                f"{stray}: exists without a {CATALOGUE_STORE} that it was made from; choose another output"
            )


def require_replaceable(folder: Path, has_region: bool, has_series: bool) -> None:
    """Refuse a run that would write over a file of the user's. Any other file is left alone."""
    masks = [path.name for path in mask_files(folder)]
    names = [STEPS_TABLE, OUTDATED, REPORT, FREQUENCY, *TABLES, *SUMMARIES]
    if has_series:
        names.append(ENSEMBLE)
    if has_region:
        names += [EVENTS, REGION_LANDFALLS]
    require_unedited(folder, names)
    require_unedited(folder, [name for name in masks if our_file(folder, name).has_receipt])


def mark_outdated(folder: Path) -> None:
    """steps.csv goes first and comes back last, so that it marks a finished catalogue."""
    if (folder / STEPS_TABLE).exists():
        (folder / STEPS_TABLE).replace(folder / OUTDATED)
    for leftover in folder.glob(f"{PARTIAL}*"):
        leftover.unlink(missing_ok=True)
