"""objects.csv, tracks.csv and landfalls.csv, written a stretch of the record at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.catalogue.linking import CONTACTS, ON_ANY_SHORE
from ardask.catalogue.ranks import Transport
from ardask.catalogue.receipts import our_file
from ardask.catalogue.tracks import Tracks
from ardask.core.timeline import HOUR, Timeline
from ardask.kernels.axes import MEASURES

TABLES = OBJECTS_TABLE, TRACKS, LANDFALLS = "objects.csv", "tracks.csv", "landfalls.csv"
REGION_LANDFALLS = "region_landfalls.csv"

_DECIMALS = {"lat": 2, "lon": 2, "area_km2": 0, "duration_hours": 3}


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """A landfall keeps its cell's own coordinates."""
    floats = table.select_dtypes("floating")
    places = {
        name: 4 if name.startswith("landfall_l") else _DECIMALS.get(name.split("start_")[-1].split("end_")[-1], 1)
        for name in floats
    }
    return table.assign(**floats.astype(float).round(places))


def landfall_strength(objects: pd.DataFrame, *names: str) -> pd.Series:
    """The first of these that a landfall has; the lowest possible where it has none."""
    return objects[names[0]].fillna(objects[names[-1]]).fillna(-np.inf)


@dataclass(frozen=True)
class TableWriter:
    tracks: Tracks
    timeline: Timeline
    stamps: NDArray[np.object_]  # its times as text
    cadence: int
    transport: Transport | None

    def write(self, folder: Path, has_region: bool) -> dict[str, int]:
        """Returns how many rows each has."""
        with ExitStack() as stack:

            def opened(name: str) -> TextIO:
                return stack.enter_context(stack.enter_context(our_file(folder, name).writing()).open("w"))

            objects_file, tracks_file, landfalls_file = (
                opened(OBJECTS_TABLE),
                _ByTrack(opened(TRACKS)),
                _ByTrack(opened(LANDFALLS)),
            )
            for objects, ended, earliest_going in self._ending(ON_ANY_SHORE if has_region else CONTACTS):
                _append(objects_file, self._objects(objects))
                tracks_file.add(self._tracks(ended), earliest_going)
                landfalls_file.add(self._landfalls(ended), earliest_going)
            counts = {
                "object": int(self.tracks.numbers.bounds[-1]),
                "track": tracks_file.count,
                "landfall": landfalls_file.count,
            }
            if has_region:
                regional = _ByTrack(opened(REGION_LANDFALLS))
                for _, ended, earliest_going in self._ending(CONTACTS):
                    regional.add(self._landfalls(ended), earliest_going)
        return counts

    def _ending(self, array: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, float]]:
        """For each stretch: its objects; all those of the tracks that end in it; and the first track that goes on."""
        going = None
        for rows, own in self.tracks.stretches(array):
            objects = pd.concat([going, own]).sort_values("track", kind="stable", ignore_index=True)
            last_step = objects["track"][(objects["row"] == rows[-1]) & self.tracks.follows[rows[-1] + 1]]
            goes_on = objects["track"].isin(last_step)
            going = objects[goes_on]
            yield own, objects[~goes_on].reset_index(drop=True), last_step.min()

    def _objects(self, objects: pd.DataFrame) -> pd.DataFrame:
        names = {
            "time": self.stamps[objects["row"]],
            "track": objects["track"],
            "family": self.tracks.family[objects["track"]],
        }
        cut_short = (objects["at_edge"] | objects["at_break"]).astype(int)
        return rounded(
            pd.DataFrame(names).join(objects[[*MEASURES, *self.tracks.strengths]]).assign(cut_short=cut_short)
        )

    def _tracks(self, objects: pd.DataFrame) -> pd.DataFrame:
        first, last = (objects.drop_duplicates("track", keep=end).reset_index(drop=True) for end in ("first", "last"))
        numbers, peaks = first["track"].to_numpy(), [name for name in self.tracks.strengths if name.startswith("peak")]
        highest = (
            objects.assign(cut_short=objects["at_edge"] | objects["at_break"])
            .groupby("track")[[*peaks, "length_km", "cut_short"]]
            .max()
        )
        others = {name: getattr(self.tracks, name)[numbers] for name in ("split_from", "merged_into")}
        table = {
            "track": numbers,
            "family": self.tracks.family[numbers],
            **spans(self.timeline, self.stamps, self.cadence, first["row"].to_numpy(), last["row"].to_numpy()),
            **{f"{end}_{axis}": one[axis] for end, one in (("start", first), ("end", last)) for axis in ("lat", "lon")},
            **{name: pd.arrays.IntegerArray(other, other == 0) for name, other in others.items()},
            **{name: highest[name].to_numpy() for name in peaks},
            "peak_length_km": highest["length_km"].to_numpy(),
            "cut_short": highest["cut_short"].to_numpy(int),
        }
        return rounded(pd.DataFrame(table))

    def _landfalls(self, objects: pd.DataFrame) -> pd.DataFrame:
        objects = objects[objects["lands"]].reset_index(drop=True)
        spell = ((objects["track"].diff() != 0) | (objects["row"].diff() != 1)).cumsum()
        by_spell = objects.assign(
            strength=landfall_strength(objects, "landfall_ivt", "landfall_iwv"),
            cut_short=objects["at_break"] | objects["landfall_at_edge"],
        ).groupby(spell)
        peak = objects.loc[by_spell["strength"].idxmax()].reset_index(drop=True)
        first, last = by_spell["row"].min().to_numpy(), by_spell["row"].max().to_numpy()
        table = {
            "track": peak["track"],
            **spans(self.timeline, self.stamps, self.cadence, first, last),
            "peak_time": self.stamps[peak["row"]],
            "landfall_lat": peak["landfall_lat"],
            "landfall_lon": peak["landfall_lon"],
            **{name.replace("landfall", "peak"): peak[name] for name in self.tracks.landfall_strengths},
            "ar_scale": ar_scale(self.transport, peak["shore"].to_numpy(), self.timeline, first, last, self.cadence),
            "cut_short": by_spell["cut_short"].max().to_numpy(int),
        }
        return rounded(pd.DataFrame(table)).rename(columns={"landfall_lat": "lat", "landfall_lon": "lon"})


def spans(
    timeline: Timeline, stamps: NDArray[np.object_], cadence: int, first: NDArray[Any], last: NDArray[Any]
) -> dict[str, Any]:
    """The columns for periods from these rows to those."""
    hours = (timeline.seconds[last] - timeline.seconds[first] + cadence) / HOUR
    return {"start": stamps[first], "end": stamps[last], "duration_hours": hours}


def ar_scale(
    transport: Transport | None,
    places: NDArray[Any],
    timeline: Timeline,
    first: NDArray[Any],
    last: NDArray[Any],
    cadence: int,
) -> Any:
    starts, ends = timeline.seconds[first], timeline.seconds[last] + cadence
    return pd.array(transport.scales(places, starts, ends) if transport else np.full(len(places), np.nan), "Int8")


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
