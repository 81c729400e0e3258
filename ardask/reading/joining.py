"""The one join: a source with another's fields beside its own, at equal times."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.series import Origins
from ardask.core.timeline import DAY, Timeline, common_steps
from ardask.core.types import Bools, Rows
from ardask.core.words import counted
from ardask.fields.lineage import SAMPLING, of_companion, own_traits, without
from ardask.fields.quantities import Quantity
from ardask.fields.sampling import DAILY_MEANS, LONG_MEANS
from ardask.reading import members
from ardask.reading.source import Source
from ardask.reading.streams import Arrays, Cursor, Stream, each_block, one_a_block, step_count

_ABSENT = -1


def join(main: Source, other: Source, names: Mapping[str, str], grid: Grid | None = None) -> Joined:
    """``names`` has, for each field that it gains, the other's own name. With a ``grid``, they are brought to that."""
    other = members.beside(other, main)
    places = common_steps(main.timeline, other.timeline)
    if (places == _ABSENT).all():
        raise ArdaskError(
            f"no time is in both {main.reference.path} ({main.timeline.period}) "
            f"and {other.reference.path} ({other.timeline.period})"
        )
    of_main = {one.name: getattr(main, one.name) for one in fields(Source)}
    return Joined(**of_main, main=main, other=other, places=places, names=names, target=grid)


def with_strengths(tags: Source, data: Source | None, possible: tuple[Quantity, ...]) -> Source:
    """``data`` covers the box of the tags, and gives some of the ``possible`` quantities. The rest are missing."""
    if data is None:
        return replace(tags, quantities=(*tags.quantities, *possible))
    means = {DAILY_MEANS, LONG_MEANS} & {*data.lineage.get(SAMPLING, ())}
    if LONG_MEANS in means or (means and (tags.timeline.cadence or DAY) < DAY):
        raise ArdaskError(
            f"{data.reference.path}: holds {means.pop()}, which are not the strengths at the steps of the tags; "
            "give --data at those steps"
        )
    quantity = data.quantities[0]
    held = {one.key: one.key for one in data.quantities if data.holds(one)}
    joined = join(tags, data, held, tags.grid)
    remarks = replace(data, lineage={}).notes
    if lacking := int((joined.places == _ABSENT).sum()):
        remarks.append(f"This --data lacks {counted(lacking, 'step')} of the tags, which get no strengths from it.")
    traits = without(own_traits(data.lineage), SAMPLING) | {"quantity": [quantity.title], "grid": [str(data.grid)]}
    return replace(
        joined,
        quantities=(*tags.quantities, *possible),
        lineage=tags.lineage | of_companion(traits),
        remarks=[*tags.remarks, *remarks],
        inputs=[*tags.inputs, *data.inputs],
        problems=[*tags.problems, *data.problems],
        recipes=tags.recipes | data.recipes,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Joined(Source):
    main: Source
    other: Source
    places: Rows  # of each step among the other's
    names: Mapping[str, str]
    target: Grid | None

    @property
    def timeline(self) -> Timeline:
        return self.main.timeline

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, main=self.main[rows], places=np.atleast_1d(self.places[rows]))

    def origins(self) -> Origins:
        return self.main.origins()

    def in_series(self, numbers: NDArray[np.int64] | None) -> Self:
        order = np.argsort(Timeline(self.timeline.seconds, series=numbers).keys, kind="stable")
        return replace(
            self, main=replace(self.main, lineage=self.lineage).in_series(numbers), places=self.places[order]
        )

    def holders(self, row: int) -> list[str]:
        return self.main.holders(row)

    def holds(self, quantity: Quantity) -> bool:
        return self.main.holds(quantity) or quantity.key in self.names

    def cuts(self) -> Bools:
        """The other's chunks come first, since maps of a field are dearer than tags."""
        spans = np.cumsum(self.other.cuts())[self.places]
        theirs = (np.diff(spans, prepend=-1) != 0) | (self.places == _ABSENT)
        return self.main.cuts() if theirs.all() else theirs

    def file_states(self) -> NDArray[np.void]:
        file_states = self.main.file_states()
        beside = self.other.file_states()[self.places]
        is_there = self.places != _ABSENT
        mixed = (file_states["signature"] + pd.util.hash_array(beside["signature"])) | np.uint64(1)
        is_told = (file_states["signature"] != 0) & (beside["signature"] != 0)
        file_states["signature"][is_there] = (mixed * is_told)[is_there]
        file_states["beside"][is_there] = beside["origin"][is_there]
        return file_states

    def stream(self, blocks: Sequence[Rows], names: Collection[str]) -> Any:
        own = self.main.stream(blocks, names)
        if not (wanted := {name: theirs for name, theirs in self.names.items() if name in names}):
            return own
        places = [self.places[rows] for rows in blocks]
        # dask needs a step in each block. Where none is wanted, it is never read.
        theirs = self.other.stream(
            [one[one >= 0] if one.max() >= 0 else one[:1] + 1 for one in places], wanted.values()
        )
        pairings = [_Pairing(one >= 0, wanted, self.other.grid, self.target) for one in places]
        return each_block(_Paired, own, theirs, one_a_block(pairings), label="join")


@dataclass(frozen=True)
class _Pairing:
    is_there: Bools
    names: Mapping[str, str]
    grid: Grid
    target: Grid | None


@dataclass(frozen=True)
class _Paired:
    own: Stream
    theirs: Stream
    pairing: _Pairing

    def __iter__(self) -> Iterator[Arrays]:
        cursor, pairing, left = Cursor(self.theirs), self.pairing, self.pairing.is_there
        for own in self.own:
            is_there, left = np.split(left, [step_count(own)])
            if not pairing.target:
                theirs = cursor.take(len(is_there))
                yield {**own, **{name: theirs[old] for name, old in pairing.names.items() if old in theirs}}
                continue
            beside = {
                name: np.full((len(is_there), *pairing.target.shape), np.nan, np.float32) for name in pairing.names
            }
            # One at a time, since the other's grid may be far the finer.
            for step in np.flatnonzero(is_there):
                theirs = cursor.take(1)
                for name, old in pairing.names.items():
                    beside[name][step] = pairing.grid.convert(theirs[old], pairing.target)[0]
            yield {**own, **beside}
