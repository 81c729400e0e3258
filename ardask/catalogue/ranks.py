"""The AR scale at shore cells, from every step of IVT that a catalogue was given, thinned away or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ardask.catalogue.shore import SHORE_IVT
from ardask.core.timeline import DAY, HOUR, Timeline
from ardask.core.types import Rows
from ardask.detectors.cadence import own_cadence
from ardask.engine.runner import Summary
from ardask.kernels.scale import LONGEST_SPELL, SPELL, Seconds, ranked_spells

_GROUP = 60 * DAY  # of periods whose IVT is read together


@dataclass(frozen=True)
class Transport:
    stores: Sequence[Summary]  # each has SHORE_IVT. Where two have a step, the later one's counts
    among: Timeline  # the catalogue's, by which the times of several series are put in turn

    @cached_property
    def _seconds(self) -> list[Seconds]:
        return [one.timeline.in_turn(self.among) for one in self.stores]

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(np.unique(np.concatenate(self._seconds)))

    @cached_property
    def _cadence(self) -> int:
        return own_cadence(self._timeline)

    def spells(self, places: Rows, starts: Seconds, ends: Seconds) -> pd.DataFrame:
        """The highest-ranked spell that overlaps each period, whose end is excluded. NaN for a place below 0."""
        found, landed = np.full((len(places), len(SPELL)), np.nan), np.flatnonzero(places >= 0)
        groups = pd.Series(landed).groupby([starts[landed] // _GROUP, ends[landed] // _GROUP])
        for together in (group.to_numpy() for _, group in groups if self.stores):
            period = starts[together].min() - LONGEST_SPELL - DAY, ends[together].max() + LONGEST_SPELL + DAY
            seconds = self._timeline.seconds[slice(*np.searchsorted(self._timeline.seconds, period))]
            columns, points = np.unique(places[together], return_inverse=True)
            ivt = np.empty((len(columns), len(seconds)), np.float32)
            for summary, times in zip(self.stores, self._seconds, strict=True):
                if len(rows := np.arange(*np.searchsorted(times, period))):
                    values = np.concatenate([part[:, columns] for part in summary.store.arrays[SHORE_IVT].parts(rows)])
                    ivt[:, np.searchsorted(seconds, times[rows])] = values.T
            gaps = Timeline(seconds).missing_between(self._cadence)
            found[together] = ranked_spells(ivt, seconds, gaps, self._cadence, points, starts[together], ends[together])
        return pd.DataFrame(found, columns=SPELL)


def rank_columns(spells: pd.DataFrame) -> dict[str, object]:
    """What a table says of each row's spell."""
    return {
        "ar_scale": pd.array(spells["rank"].to_numpy(), "Int8"),
        "spell_hours": (spells["end"] - spells["start"]).to_numpy() / HOUR,
        "spell_peak_ivt": spells["peak"].to_numpy(),
    }


def each_once(spells: pd.DataFrame, places: Rows, strengths: pd.Series) -> pd.DataFrame:
    """Where several rows have one ranked spell, only the strongest keeps it."""
    ranked = spells.assign(place=places, strength=strengths.to_numpy())[spells["rank"] > 0].sort_values(
        ["place", "start"]
    )
    # A very long spell is followed only so far from each row, so it is known by overlap and not by its start.
    so_far = ranked.groupby("place")["end"].cummax().groupby(ranked["place"]).shift()
    keepers = ranked["strength"].groupby((~(ranked["start"] < so_far)).cumsum()).idxmax()
    return spells.drop(ranked.index.difference(keepers)).reindex(spells.index)
