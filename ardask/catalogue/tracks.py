"""Objects joined into tracks and families. The record is read a stretch at a time, so memory does not grow with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ardask.catalogue.landing import LANDING
from ardask.catalogue.linking import CONTACT, CONTACTS, LINKS, ON_ANY_SHORE
from ardask.catalogue.objects import COLUMNS, SHAPES, STRENGTHS
from ardask.core.timeline import Timeline
from ardask.core.types import Numbers, Rows
from ardask.engine.store import Store
from ardask.kernels.flow import FLOWS
from ardask.kernels.stitching import stitch
from ardask.reading.streams import in_blocks

_STRETCH = 2048  # steps


def unbroken(timeline: Timeline, valid: NDArray[np.bool_], cadence: int) -> NDArray[np.bool_]:
    """Whether each step follows a valid one with no gap; one longer than the steps, and False at both ends."""
    return np.pad((timeline.missing_between(cadence) == 0) & timeline.goes_on & valid[1:] & valid[:-1], 1)


@dataclass(frozen=True, eq=False)
class TrackNumbers:
    """Each object's track, in a scratch file."""

    path: Path
    bounds: NDArray[np.int64]  # step k has the objects from bounds[k] up to bounds[k + 1]

    def at(self, rows: Rows) -> Numbers:
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        return np.concatenate([self.of(run[0], run[-1] + 1) for run in runs])

    def of(self, first: int, end: int) -> Numbers:
        start, stop = self.bounds[[first, end]]
        return np.fromfile(self.path, np.int32, stop - start, offset=4 * start)


@dataclass(frozen=True, eq=False)
class Tracks:
    """A record's tracks, numbered from 1 in the order in which they begin, as families are."""

    store: Store
    follows: NDArray[np.bool_]
    numbers: TrackNumbers
    # By track; 0 for none.
    family: Numbers
    split_from: Numbers
    merged_into: Numbers
    strengths: list[str]  # those that some object has
    landfall_strengths: list[str]

    @classmethod
    def stitched(cls, store: Store, follows: NDArray[np.bool_], scratch: Path) -> Self:
        before = np.zeros(0, np.int32)  # the tracks of the last step so far
        taken = 0  # the highest track so far
        counts, unused = [[0]], []
        known = dict.fromkeys([*STRENGTHS, *FLOWS, "landfall_ivt", "landfall_iwv", "landfall_direction"], False)
        with scratch.open("wb") as file:
            for rows in in_blocks(len(follows) - 1, _STRETCH):
                objects = store.arrays[CONTACTS][rows]
                links = [
                    found if follows[row] else found[:0]
                    for row, found in zip(rows, store.arrays[LINKS][rows], strict=True)
                ]
                sizes, link_sizes = (np.array([*map(len, steps)], np.int32) for steps in (objects, links))
                pairs = np.frombuffer(b"".join(links), np.int32).reshape(-1, 2)
                tracks, spare = stitch(sizes, link_sizes, pairs, before, taken)
                tracks.tofile(file)
                before = tracks[len(tracks) - sizes[-1] :]
                taken = max(taken, int(tracks.max(initial=0)))
                counts.append(sizes.tolist())
                unused.append(spare)
                for table in (_objects(store, rows)[1], pd.DataFrame(_joined(store.arrays[ON_ANY_SHORE][rows]))):
                    known |= {name: True for name in known if name in table and table[name].notna().any()}
        earlier, later, ends, begins = np.concatenate(unused).T
        split_from, merged_into = np.zeros((2, taken + 1), np.int32)
        for record, own, other, which in ((split_from, later, earlier, begins), (merged_into, earlier, later, ends)):
            # The first of a track's links is its largest.
            tracks, first = np.unique(own[which > 0], return_index=True)
            record[tracks] = other[which > 0][first]
        names = [name for name, is_known in known.items() if is_known]
        return cls(
            store,
            follows,
            TrackNumbers(scratch, np.concatenate(counts).cumsum()),
            groups_of(taken + 1, earlier, later),
            split_from,
            merged_into,
            [name for name in names if not name.startswith("landfall")],
            [name for name in names if name.startswith("landfall")],
        )

    def stretches(self) -> Iterator[tuple[Rows, pd.DataFrame]]:
        """The objects, with their ``row`` in the record, their ``track``, and whether their step is ``at_break``."""
        for rows in in_blocks(len(self.follows) - 1, _STRETCH):
            row, objects = _objects(self.store, rows)
            yield (
                rows,
                objects.assign(row=row, track=self.numbers.of(rows[0], rows[-1] + 1), at_break=self.at_break(row)),
            )

    def at_break(self, rows: Rows) -> NDArray[np.bool_]:
        return ~(self.follows[rows] & self.follows[rows + 1])

    def landings(self, rows: Rows, array: str) -> pd.DataFrame:
        """A stretch's landings, with their ``row``, their ``track``, and their object's ``number`` in the stretch."""
        return self.numbered(rows, self.store.arrays[array][rows])

    def numbered(self, rows: Rows, steps: Sequence[NDArray[np.void]] | NDArray[np.object_]) -> pd.DataFrame:
        landings, row = pd.DataFrame(_joined(steps)), rows.repeat([len(one) for one in steps])
        number = self.numbers.bounds[row] - self.numbers.bounds[rows[0]] + landings.pop("object")
        return landings.assign(row=row, number=number, track=self.numbers.of(rows[0], rows[-1] + 1)[number])


def groups_of(count: int, some: ArrayLike, others: ArrayLike) -> Numbers:
    """The group of each of so many things, where these pairs belong together, numbered as they first appear."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = np.array([some, others], np.intp)
    return connected_components(coo_array((np.ones(pairs.shape[1], bool), pairs), (count, count)), directed=False)[1]


def _joined(landings: Sequence[NDArray[np.void]] | NDArray[np.object_]) -> NDArray[np.void]:
    return np.frombuffer(b"".join(landings), LANDING)


def _objects(store: Store, rows: Rows) -> tuple[Rows, pd.DataFrame]:
    """Each object's row; and a table of its shape, which is unknown without masks, and its contacts."""
    steps = store.arrays[CONTACTS][rows]
    contacts = np.frombuffer(b"".join(steps), CONTACT)
    shapes = np.full((len(contacts), len(COLUMNS)), np.nan, np.float32)
    if SHAPES in store.arrays and len(contacts):
        shapes = np.frombuffer(b"".join(store.arrays[SHAPES][rows]), np.float32).reshape(shapes.shape)
    return rows.repeat([len(one) for one in steps]), pd.DataFrame(shapes, columns=COLUMNS).join(pd.DataFrame(contacts))
