"""objects.csv, tracks.csv and the landfalls, written a stretch of the record at a time."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.catalogue.linking import ON_ANY_SHORE, ON_THE_COAST
from ardask.catalogue.objects import STRENGTHS
from ardask.catalogue.ranks import Transport, each_once, rank_columns
from ardask.catalogue.receipts import our_file
from ardask.catalogue.tracks import Tracks
from ardask.core.grid import EARTH_RADIUS, unit_vectors
from ardask.core.land import landmasses
from ardask.core.timeline import HOUR, Timeline
from ardask.core.types import Floats, Rows
from ardask.kernels.axes import MEASURES
from ardask.kernels.flow import headings, steady_paths
from ardask.kernels.scale import Seconds
from ardask.tabular.tables import as_text

TABLES = OBJECTS_TABLE, TRACKS, LANDFALLS = "objects.csv", "tracks.csv", "landfalls.csv"
REGION_LANDFALLS = "region_landfalls.csv"

_DECIMALS = {"lat": 2, "lon": 2, "area_km2": 0, "hours": 3, "coherence": 3}
_OF_A_CELL = ("landfall_l", "peak_lat", "peak_lon", "south_lat", "north_lat")
_FASTEST_PATH = 0.03  # km a second


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Round each column to suit its measure. A cell keeps its own coordinates."""
    floats = table.select_dtypes("floating")
    places = {
        name: 4 if name.startswith(_OF_A_CELL) else _DECIMALS.get(name, _DECIMALS.get(name.rpartition("_")[2], 1))
        for name in floats
    }
    return table.assign(**floats.astype(float).round(places))


def landfall_strength(objects: pd.DataFrame, *names: str) -> pd.Series:
    """The first of these that a landfall has; the lowest possible where it has none."""
    return objects[names[0]].fillna(objects[names[-1]]).fillna(-np.inf)


@dataclass(frozen=True, eq=False)
class Clock:
    """A record's times. Its methods take periods from some rows to others, both included."""

    timeline: Timeline
    stamps: NDArray[np.object_]  # as text
    cadence: int

    def periods(self, first: Rows, last: Rows) -> tuple[Seconds, Seconds]:
        return self._seconds[first], self._seconds[last] + self.cadence

    @cached_property
    def _seconds(self) -> Seconds:
        return self.timeline.in_turn()

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return {name: pd.Categorical(own).rename_categories(as_text) for name, own in self.timeline.columns().items()}

    def series(self, rows: Any) -> dict[str, Any]:
        """The columns that name the series of these rows."""
        return {name: np.asarray(values[rows]) for name, values in self._columns.items()}

    def spans(self, first: Rows, last: Rows) -> dict[str, Any]:
        start, end = self.periods(first, last)
        return {"start": self.stamps[first], "end": self.stamps[last], "duration_hours": (end - start) / HOUR}


class Written(NamedTuple):
    counts: dict[str, int]  # of each table's rows
    # For each step, of the objects that have an IVT, and with a region lie on its coast: their area, and that times it.
    transport: Floats
    undirected: int  # the steps whose landings have no direction, where others have


@dataclass(frozen=True)
class TableWriter:
    tracks: Tracks
    clock: Clock
    transport: Transport
    has_region: bool

    def write(self, folder: Path) -> Written:
        sums = np.zeros((2, len(self.clock.timeline)))
        going = None  # the objects of tracks that go on into the next stretch
        undirected = 0
        paths = np.zeros((len(self.tracks.family), 3))
        landfalls = {LANDFALLS: _Landfalls(self, ON_ANY_SHORE)}
        if self.has_region:
            landfalls[REGION_LANDFALLS] = _Landfalls(self, ON_THE_COAST)
        with ExitStack() as stack:

            def opened(name: str) -> TextIO:
                return stack.enter_context(stack.enter_context(our_file(folder, name).writing()).open("w"))

            objects_file, tracks_file = opened(OBJECTS_TABLE), _ByTrack(opened(TRACKS))
            for rows, stretch in self.tracks.stretches():
                _append(objects_file, self._objects(stretch, paths))
                objects = pd.concat([going, stretch]).sort_values("track", kind="stable", ignore_index=True)
                last_step = objects["track"][(objects["row"] == rows[-1]) & self.tracks.follows[rows[-1] + 1]]
                goes_on = objects["track"].isin(last_step)
                going = objects[goes_on]
                tracks_file.add(self._tracks(objects[~goes_on]), last_step.min())
                anywhere, *_ = (one.add(rows, last_step) for one in landfalls.values())
                undirected += anywhere["row"][anywhere["landfall_direction"].isna()].nunique()
                counted = stretch[stretch["mean_ivt"].notna() & (stretch["on_coast"] | (not self.has_region))]
                areas = counted["area_km2"]
                for total, weights in zip(sums, (areas, areas * counted["mean_ivt"]), strict=True):
                    total += np.bincount(counted["row"], weights, len(total))
            tables = {name: one.table() for name, one in landfalls.items()}
            for name, table in tables.items():
                _append(opened(name), table)
        counts = {"object": int(self.tracks.numbers.bounds[-1]), "track": tracks_file.count}
        has_directions = "landfall_direction" in self.tracks.landfall_strengths
        return Written(counts | {"landfall": len(tables[LANDFALLS])}, sums, undirected if has_directions else 0)

    def _objects(self, objects: pd.DataFrame, paths: Floats) -> pd.DataFrame:
        tracks = objects["track"].to_numpy()
        stride = _FASTEST_PATH * self.clock.cadence / EARTH_RADIUS
        x, y, z = steady_paths(tracks, unit_vectors(*objects[["lat", "lon"]].to_numpy(float).T), stride, paths).T
        strengths = [name for name in self.tracks.strengths if name in STRENGTHS]
        table = {
            "time": self.clock.stamps[objects["row"]],
            "track": tracks,
            "family": self.tracks.family[tracks],
            **objects[[*MEASURES, *strengths]],
            "cut_short": (objects["at_edge"] | objects["at_break"]).astype(int),
            "path_lat": np.degrees(np.arctan2(z, np.hypot(x, y))),
            "path_lon": np.degrees(np.arctan2(y, x)),
        }
        if "coherence" in self.tracks.strengths:
            table |= {**objects[["direction_deg", "coherence"]], "cyclone": objects["cyclone"].astype("Int8")}
        return rounded(pd.DataFrame(table | self.clock.series(objects["row"].to_numpy())))

    def _tracks(self, objects: pd.DataFrame) -> pd.DataFrame:
        first, last = (objects.drop_duplicates("track", keep=end).reset_index(drop=True) for end in ("first", "last"))
        numbers = first["track"].to_numpy()
        peaks = [name for name in self.tracks.strengths if name.startswith("peak")]
        flux = objects["area_km2"] * objects["mean_ivt"] * objects["coherence"]
        turn = np.radians(objects["direction_deg"])
        by_track = objects.assign(
            cut_short=objects["at_edge"] | objects["at_break"], east=flux * np.sin(turn), north=flux * np.cos(turn)
        ).groupby("track")
        highest = by_track[[*peaks, "length_km", "cut_short", "cyclone"]].max()
        others = {name: getattr(self.tracks, name)[numbers] for name in ("split_from", "merged_into")}
        table = {
            "track": numbers,
            "family": self.tracks.family[numbers],
            **self.clock.spans(first["row"].to_numpy(), last["row"].to_numpy()),
            **{f"{end}_{axis}": one[axis] for end, one in (("start", first), ("end", last)) for axis in ("lat", "lon")},
            **{name: pd.arrays.IntegerArray(other, other == 0) for name, other in others.items()},
            **{name: highest[name].to_numpy() for name in peaks},
            "peak_length_km": highest["length_km"].to_numpy(),
            "cut_short": highest["cut_short"].to_numpy(int),
        }
        if "coherence" in self.tracks.strengths:
            table["direction_deg"] = headings(*by_track[["east", "north"]].sum().to_numpy().T)
            table["cyclone"] = pd.array(highest["cyclone"].to_numpy(), "Int8")
        return rounded(pd.DataFrame(table | self.clock.series(first["row"].to_numpy())))


class _Landfalls:
    """Gathers landfalls. They are few, so they are held until the end, when each spell's rank is given out once."""

    def __init__(self, writer: TableWriter, array: str) -> None:
        self._writer, self._array = writer, array
        self._going: pd.DataFrame | None = None
        self._peaks: list[pd.DataFrame] = []

    def add(self, rows: Rows, going_on: pd.Series) -> pd.DataFrame:
        """Take in a stretch, after which these tracks go on. Returns its landings."""
        stretch = self._writer.tracks.landings(rows, self._array)
        landings = pd.concat([self._going, stretch]).sort_values(["track", "landmass", "row"], ignore_index=True)
        goes_on = landings["track"].isin(going_on)
        self._going, ended = landings[goes_on], landings[~goes_on]
        spells = ended.assign(
            strength=landfall_strength(ended, "landfall_ivt", "landfall_iwv"),
            cut_short=self._writer.tracks.at_break(ended["row"].to_numpy()) | ended["landfall_at_edge"],
        ).groupby((ended[["track", "landmass", "row"]].diff() != [0, 0, 1]).any(axis="columns").cumsum())
        whole = spells.agg(
            first=("row", "min"),
            last=("row", "max"),
            south_lat=("south_lat", "min"),
            north_lat=("north_lat", "max"),
            strength=("strength", "max"),
            cut_short=("cut_short", "max"),
        )
        self._peaks.append(
            ended.loc[spells["strength"].idxmax()].assign(**{name: whole[name].to_numpy() for name in whole})
        )
        return stretch

    def table(self) -> pd.DataFrame:
        writer = self._writer
        peak = pd.concat(self._peaks).sort_values(["track", "first", "landmass"], ignore_index=True)
        first, last, places = (peak[name].to_numpy(np.intp) for name in ("first", "last", "shore"))
        known = writer.tracks.landfall_strengths
        spell = rank_columns(
            each_once(writer.transport.spells(places, *writer.clock.periods(first, last)), places, peak["strength"])
        )
        table = {
            "track": peak["track"],
            **writer.clock.spans(first, last),
            "peak_time": writer.clock.stamps[peak["row"]],
            **peak[["landfall_lat", "landfall_lon"]],
            **{f"peak_{name}": peak[f"landfall_{name}"] for name in ("ivt", "iwv") if f"landfall_{name}" in known},
            "ar_scale": spell.pop("ar_scale"),
            "cut_short": peak["cut_short"].astype(int),
            "landmass": landmasses().names[peak["landmass"]],
            **({"direction_deg": peak["landfall_direction"]} if "landfall_direction" in known else {}),
            **peak[["south_lat", "north_lat"]],
            **(spell if "landfall_ivt" in known else {}),
            **writer.clock.series(first),
        }
        return rounded(pd.DataFrame(table)).rename(columns={"landfall_lat": "lat", "landfall_lon": "lon"})


def _append(file: TextIO, table: pd.DataFrame) -> None:
    table.to_csv(file, index=False, header=not file.tell(), lineterminator="\n")


class _ByTrack:
    """Tracks end in another order than they begin in, so their rows wait for those of earlier tracks."""

    def __init__(self, file: TextIO) -> None:
        self._file, self.count = file, 0
        self._waiting: pd.DataFrame | None = None

    def add(self, rows: pd.DataFrame, earliest_going: float) -> None:
        self.count += len(rows)
        rows = pd.concat([self._waiting, rows]).sort_values("track", kind="stable")
        waits = rows["track"] > earliest_going
        self._waiting = rows[waits]
        _append(self._file, rows[~waits])
