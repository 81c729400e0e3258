"""A source with another's fields beside its own: joined by time, and brought to its grid."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.timeline import DAY, Timeline, common_steps
from ardask.core.words import counted
from ardask.fields.lineage import SAMPLING, of_companion, without
from ardask.fields.quantities import Quantity
from ardask.fields.sampling import DAILY_MEANS, LONG_MEANS
from ardask.reading.source import Rows, Source, block_length, in_blocks

_ABSENT = -1


def join(main: Source, other: Source | None, possible: tuple[Quantity, ...]) -> Source:
    """``other`` covers the main one's box, and gives one of the ``possible`` quantities. The rest are missing."""
    if other:
        _require_no_means(main, other)
    places = common_steps(main.timeline, other.timeline) if other else np.full(len(main), _ABSENT)
    if other and (places == _ABSENT).all():
        raise ArdaskError(
            f"no time is in both the tags ({main.timeline.period}) and {other.reference.path} ({other.timeline.period})"
        )
    lineage, remarks = dict(main.lineage), list(main.remarks)
    if other:
        own = {"quantity": [other.quantities[0].title], "grid": [str(other.grid)]}
        lineage |= of_companion(without(other.lineage, SAMPLING) | own)
        remarks += other.remarks + replace(other, lineage={}, remarks=[]).notes
        if lacking := int((places == _ABSENT).sum()):
            remarks.append(f"This --data lacks {counted(lacking, 'step')} of the tags, which get no strengths from it.")
    alone = _Joined(
        **{one.name: getattr(main, one.name) for one in fields(Source)}, main=main, other=other, places=places
    )
    return replace(
        alone,
        quantities=(*main.quantities, *possible),
        lineage=lineage,
        remarks=remarks,
        inputs=[*main.inputs, *(other.inputs if other else ())],
        problems=[*main.problems, *(other.problems if other else ())],
        recipes=main.recipes.union(other.recipes if other else ()),
    )


def _require_no_means(main: Source, other: Source) -> None:
    means = {DAILY_MEANS, LONG_MEANS} & {*other.lineage.get(SAMPLING, ())}
    if LONG_MEANS in means or (means and (main.timeline.cadence or DAY) < DAY):
        raise ArdaskError(
            f"{other.reference.path}: holds {means.pop()}, which are not the strengths at the steps of the tags; "
            "give --data at those steps"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Joined(Source):
    main: Source
    other: Source | None
    places: Rows

    @property
    def timeline(self) -> Timeline:
        return self.main.timeline

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, main=self.main[rows], places=np.atleast_1d(self.places[rows]))

    def holders(self, row: int) -> list[str]:
        return self.main.holders(row)

    def holds(self, quantity: Quantity) -> bool:
        return self.main.holds(quantity) or bool(self.other and quantity == self.other.quantities[0])

    def stamps(self) -> NDArray[np.void]:
        if not self.other:
            return self.main.stamps()
        stamps, beside = self.main.stamps(), self.other.stamps()[self.places]
        stamps["beside"], others = (
            np.where(self.places == _ABSENT, stamps["beside"], beside["origin"]),
            beside["signature"],
        )
        mixed = (stamps["signature"] + pd.util.hash_array(others)) | np.uint64(1)
        is_told = (stamps["signature"] != 0) & (others != 0)
        stamps["signature"] = np.where(self.places == _ABSENT, stamps["signature"], mixed * is_told)
        return stamps

    def open(self, blocks: Sequence[Rows], names: Collection[str]) -> xr.Dataset:
        import dask.array as da

        opened, grid = self.main.open(blocks, names), self.grid
        if not self.other or (key := self.other.quantities[0].key) not in names:
            return opened
        # Any step stands in for one that the other lacks, and is blanked.
        places = [np.maximum.accumulate(self.places[rows].clip(0)) for rows in blocks]
        distinct = [np.unique(one, return_inverse=True) for one in places]
        batches = [in_blocks(rows, block_length(self.other.grid)) for rows, _ in distinct]
        maps = self.other.open([batch for some in batches for batch in some], [key])[key].data
        meta = np.empty((0, 0, 0), np.float32)
        maps = maps.map_blocks(self.other.grid.convert, grid, chunks=(maps.chunks[0], *grid.shape), meta=meta)
        picks = np.concatenate(
            [
                np.where(self.places[rows] == _ABSENT, _ABSENT, one[1])
                for rows, one in zip(blocks, distinct, strict=True)
            ]
        )
        lengths = tuple(map(len, blocks))
        picks = da.from_array(picks[:, None, None], (lengths, 1, 1), name=False, inline_array=True)
        maps = maps.rechunk({0: tuple(len(rows) for rows, _ in distinct)})
        return opened.assign(
            {key: (("time", "lat", "lon"), da.map_blocks(_pick, maps, picks, chunks=(lengths, *grid.shape), meta=meta))}
        )


def _pick(maps: NDArray[np.float32], picks: NDArray[np.intp]) -> NDArray[np.float32]:
    return np.where(picks == _ABSENT, np.float32(np.nan), maps[picks.ravel()])
