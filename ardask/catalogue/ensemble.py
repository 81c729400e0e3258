"""ensemble.nc: the share of the members with an AR, among those that are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import h5py
import netCDF4
import numpy as np
from zlib_ng import zlib_ng

from ardask.catalogue.dimensions import Dimensions
from ardask.catalogue.frequency import describe_file, write_coords
from ardask.catalogue.objects import MASK
from ardask.catalogue.receipts import our_file
from ardask.catalogue.tags import Painter
from ardask.core.files import naming_write_errors
from ardask.core.timeline import Timeline
from ardask.core.types import Array, Floats, Rows
from ardask.engine.store import Store
from ardask.formats.containers import library_lock
from ardask.kernels.spans import Spans, count_spans, values_at
from ardask.reading.streams import in_blocks

ENSEMBLE = "ensemble.nc"
PROBABILITY, KNOWN = "ar_probability", "known_members"
BY_LATITUDE, ON_THE_COAST = "coast_probability", "any_coast_probability"
_SHARE = "share of the known members with an AR"
_STEPS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class EnsembleWriter:
    store: Store
    timeline: Timeline
    painter: Painter
    coast: Rows  # its cells, in ascending order
    record: Mapping[str, Any]

    def __call__(self) -> None:
        file, window = our_file(self.store.path.parent, ENSEMBLE), self.painter.regular
        dimensions = Dimensions.of(self.timeline, self.timeline, by_member=False)
        with naming_write_errors(file.path), file.writing() as scratch, library_lock():
            with netCDF4.Dataset(scratch, "w") as out:
                self._describe(out, dimensions)
            with h5py.File(scratch, "r+", locking=False) as out:
                for name in out.keys() & {PROBABILITY, KNOWN, BY_LATITUDE, ON_THE_COAST}:
                    out[name].resize(dimensions.shape[-1], axis=len(dimensions.shape) - 1)
                for place, masks in self._each_time(dimensions):
                    shares, known = self._shares(masks)
                    for name, values in ((PROBABILITY, window.placed(shares, np.nan)), (KNOWN, window.placed(known))):
                        out[name].id.write_direct_chunk((*place, 0, 0), zlib_ng.compress(values.data, 2))
                    if len(self.coast):
                        out[BY_LATITUDE][place], out[ON_THE_COAST][place] = self._on_the_coast(masks)

    def _describe(self, out: Any, dimensions: Dimensions) -> None:
        describe_file(out, "The chance of an atmospheric river", self.record)
        dimensions.write(out)
        whole = self.painter.regular
        write_coords(out, whole.coords())
        variables = {PROBABILITY: ("f4", 2, f"{_SHARE} in the cell"), KNOWN: ("i2", 2, "members that are known")}
        if len(self.coast):
            variables[BY_LATITUDE] = "f4", 1, f"{_SHARE} on the coast at this latitude"
            variables[ON_THE_COAST] = "f4", 0, f"{_SHARE} anywhere on the coast"
        for name, (kind, rank, long_name) in variables.items():
            dims = (*dimensions.places, *("lat", "lon")[:rank])
            chunk = (*[1] * len(dimensions.places), *whole.shape[:rank])
            storage = {"zlib": rank == 2, "shuffle": False, "fill_value": np.nan if kind == "f4" else -1}
            variable = out.createVariable(name, kind, dims, chunksizes=chunk, **storage)
            variable.setncatts({"long_name": long_name, "units": "1", **dimensions.scalars})

    def _each_time(self, dimensions: Dimensions) -> Iterator[tuple[tuple[int, ...], list[Spans]]]:
        """Each time's place and its members' masks. Several are read together, as the store runs member by member."""
        flat = np.ravel_multi_index([*dimensions.places.values()], dimensions.shape)
        order = np.argsort(flat, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(flat[order])) + 1)
        for some in in_blocks(len(groups), 1 + _STEPS_AT_ONCE // max(map(len, groups))):
            rows = np.sort(np.concatenate([groups[one] for one in some]))
            masks = dict(zip(rows.tolist(), self.store.arrays[MASK][rows], strict=True))
            for group in (groups[one].tolist() for one in some):
                yield tuple(map(int, np.unravel_index(flat[group[0]], dimensions.shape))), [masks[row] for row in group]

    def _shares(self, masks: list[Spans]) -> tuple[Array, Array]:
        covered = self.painter.covered()
        tagged, missing = np.zeros((2, covered.size), np.uint32)
        for spans in masks:
            count_spans(spans, tagged, missing)
        known = (len(masks) - missing.astype(np.int16)).reshape(covered.shape) * covered
        return (tagged.reshape(covered.shape) / np.where(known > 0, known, np.nan)).astype(np.float32), known

    @cached_property
    def _latitudes(self) -> tuple[Rows, Rows]:
        """The rows that have coast, and where each one's cells begin."""
        return np.unique(self.coast // len(self.painter.box.lon), return_index=True)

    def _on_the_coast(self, masks: list[Spans]) -> tuple[Floats, float]:
        """A member counts only where all of that coast is known, or its "yes" would count and its "no" would not."""
        owners = np.array([values_at(spans, self.coast) for spans in masks])
        rows, starts = self._latitudes
        shares = []
        for firsts in (starts, [0]):
            is_known = np.minimum.reduceat(owners, firsts, axis=1) >= 0
            tagged = (is_known & (np.maximum.reduceat(owners, firsts, axis=1) > 0)).sum(axis=0)
            shares.append(tagged / np.where(is_known.any(axis=0), is_known.sum(axis=0), np.nan))
        whole = np.full(self.painter.regular.shape[0], np.nan)
        whole[self.painter.regular.rows[rows]] = shares[0]
        return whole, shares[1][0]
