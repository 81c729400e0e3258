"""A region's events: runs of AR steps, joined where they are one storm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.catalogue.inland import Inland
from ardask.catalogue.linking import ON_THE_COAST
from ardask.catalogue.ranks import Transport, rank_columns
from ardask.catalogue.tables import Clock, landfall_strength, rounded
from ardask.catalogue.tracks import Tracks, groups_of
from ardask.core.grid import EARTH_RADIUS, unit_vectors
from ardask.core.timeline import HOUR
from ardask.core.types import Bools, Floats, Numbers, Rows

_SAME_STORM_KM = 500  # between two runs' peaks, for the spell at one to be the other's too
_NOWHERE, _INLAND, _ASHORE = range(3)  # where an object's strengths are from, the best last


def spells(active: Bools, follows: Bools) -> NDArray[np.intp]:
    """The first and last row of each unbroken run."""
    continues = follows & np.pad(active[1:] & active[:-1], 1)
    return np.array([np.flatnonzero(active & ~continues[:-1]), np.flatnonzero(active & ~continues[1:])])


@dataclass(frozen=True)
class Events:
    probability: Floats
    threshold: float
    clock: Clock
    follows: Bools
    tracks: Tracks
    transport: Transport
    inland: Inland | None
    has_masks: bool

    @cached_property
    def _runs(self) -> NDArray[np.intp]:
        return spells(self.probability >= self.threshold, self.follows)

    @cached_property
    def _objects(self) -> pd.DataFrame:
        """The objects on the coast at AR steps, each with its best landing and its ``run``."""
        parts = []
        for rows, objects in self.tracks.stretches():
            landings = [self.tracks.landings(rows, ON_THE_COAST).assign(where=_ASHORE)]
            if self.inland:
                landings.append(self.inland.landings(self.tracks, rows).assign(where=_INLAND))
            ranked = pd.concat(landings).sort_values(["where", "landfall_score"], ascending=False, kind="stable")
            reach = landings[0].groupby("number").agg({"south_lat": "min", "north_lat": "max"})
            best = ranked.drop_duplicates("number").set_index("number").drop(columns=["row", "track", *reach])
            objects = objects.join(best).join(reach).fillna({"where": _NOWHERE})
            is_ar = self.probability[objects["row"]] >= self.threshold
            parts.append(objects[(objects["on_coast"] | (objects["where"] > _NOWHERE)) & is_ar])
        objects = pd.concat(parts, ignore_index=True)
        return objects.assign(
            run=np.searchsorted(self._runs[0], objects["row"], "right") - 1,
            strength=landfall_strength(objects, "landfall_iwv", "landfall_ivt"),
        )

    @cached_property
    def _peaks(self) -> pd.DataFrame:
        """The best object of each step, the strongest first."""
        of_steps = self._objects.sort_values(["where", "landfall_score", "area_km2"], ascending=False, kind="stable")
        order = ["where", "strength", "area_km2", "row"]
        return of_steps.drop_duplicates("row").sort_values(order, ascending=[False, False, False, True])

    def table(self) -> pd.DataFrame:
        """A row for each event, at its peak: its strongest landfall, or with none its largest object on the coast."""
        tracks = self._objects.drop_duplicates(["track", "run"]).sort_values("track", kind="stable")
        is_same = np.diff(tracks["track"]) == 0
        events = groups_of(self._runs.shape[1], tracks["run"][:-1][is_same], tracks["run"][1:][is_same])
        while True:
            peak, first, last = self._described(events)
            ranked = self._spells(peak, first, last)
            joined = groups_of(len(peak), *self._sharing_a_spell(peak, ranked, first, last))
            if joined.max(initial=-1) + 1 == len(peak):
                return self._table(events, peak, ranked, first, last)
            events = joined[events]

    def _described(self, events: Numbers) -> tuple[pd.DataFrame, Rows, Rows]:
        """Each event's peak, and its first and last row. ``events`` has each run's event."""
        first, last = (
            pd.Series(rows).groupby(events).agg(end) for rows, end in zip(self._runs, ("min", "max"), strict=True)
        )
        peaks = self._peaks.assign(event=events[self._peaks["run"]]).drop_duplicates("event").set_index("event")
        return peaks.reindex(range(len(first))), first.to_numpy(np.intp), last.to_numpy(np.intp)

    def _spells(self, peak: pd.DataFrame, first: Rows, last: Rows) -> pd.DataFrame:
        def at(transport: Transport, where: int) -> pd.DataFrame:
            places = peak["shore"].where(peak["where"] == where, -1).to_numpy(np.intp)
            return transport.spells(places, *self.clock.periods(first, last))

        ashore = at(self.transport, _ASHORE)
        if not self.inland:
            return ashore
        return ashore.fillna(at(Transport([self.inland.summary], self.clock.timeline), _INLAND))

    def _sharing_a_spell(self, peak: pd.DataFrame, ranked: pd.DataFrame, first: Rows, last: Rows) -> Rows:
        """Pairs of events, where the second lands near the first during its ranked spell."""
        starts, ends = self.clock.periods(first, last)
        places = unit_vectors(*peak[["landfall_lat", "landfall_lon"]].to_numpy(float).T)
        latest = np.maximum.accumulate(ends)
        pairs = []
        for event, start, end in ranked.loc[ranked["rank"] > 0, ["start", "end"]].itertuples():
            others = np.arange(np.searchsorted(latest, start, "right"), np.searchsorted(starts, end))
            is_near = places[others] @ places[event] >= np.cos(_SAME_STORM_KM / EARTH_RADIUS)
            pairs += [(event, other) for other in others[is_near & (ends[others] > start)]]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    def _table(
        self, events: Numbers, peak: pd.DataFrame, ranked: pd.DataFrame, first: Rows, last: Rows
    ) -> pd.DataFrame:
        rows = np.flatnonzero(self.probability >= self.threshold)
        steps = pd.Series(self.probability[rows], rows).groupby(
            events[np.searchsorted(self._runs[0], rows, "right") - 1]
        )
        objects = self._objects.assign(event=events[self._objects["run"]])
        known = {*self.tracks.landfall_strengths, *(name for name in peak if peak[name].notna().any())}
        place = peak[["landfall_lat", "landfall_lon"]]
        table = pd.DataFrame(
            {
                **self.clock.spans(first, last),
                "peak_time": self.clock.stamps[peak["row"].fillna(steps.idxmax()).to_numpy(np.intp)],
                **place.where(peak["where"] == _ASHORE),
                **{f"peak_{name}": peak[f"landfall_{name}"] for name in ("iwv", "ivt") if f"landfall_{name}" in known},
                **peak[["length_km", "width_km", "orientation_deg"] if self.has_masks else []],
            }
        )
        is_cut = ~(self.follows[self._runs[0]] & self.follows[self._runs[1] + 1])
        table = rounded(table).assign(
            peak_probability=steps.max().round(4), cut_short=pd.Series(is_cut).groupby(events).max().astype(int)
        )
        spell = rank_columns(ranked) if "landfall_ivt" in known else {}
        if spell:
            table = table.assign(ar_scale=spell.pop("ar_scale"))
        if self.has_masks:
            numbers = objects.drop_duplicates(["event", "track"]).sort_values("track")
            table["tracks"] = numbers["track"].astype(str).groupby(numbers["event"].to_numpy()).agg(" ".join)
        more = {
            "event": np.arange(1, len(table) + 1),
            "ar_hours": steps.size() * self.clock.cadence / HOUR,
            **({"direction_deg": peak["landfall_direction"]} if "landfall_direction" in known else {}),
            **objects.groupby("event").agg({"south_lat": "min", "north_lat": "max"}),
            **(place.set_axis(["peak_lat", "peak_lon"], axis="columns") if self.inland else {}),
            **spell,
            **self.clock.series(first),
        }
        return table.join(rounded(pd.DataFrame(more, table.index))).reset_index(drop=True)
