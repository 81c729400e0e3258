"""Zarr stores as input, on disk or by URL."""

import asyncio
import re
import zlib
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import is_url
from ardask.formats.backends import DatasetContainer
from ardask.formats.containers import Sliceable, Slices, Variable, on_bytes
from ardask.formats.stores import FILLED, KIND, kind_of

# Most cloud copies are public, and looking for credentials that are not there is slow, and then an error.
_ANONYMOUS: dict[str, dict[str, Any]] = {"s3": {"anon": True}, "gs": {"token": "anon"}, "gcs": {"token": "anon"}}
_CHUNK_KEY = re.compile(r"(?:c[./])?(\d+(?:[./]\d+)*)")
_SIGNS_OF_CHANGE = ("size", "mtime", "created", "ETag", "etag")
_PASSING_STATUSES, _PAUSES = (429, 500, 502, 503, 504), (0.2, 1, 5)  # of HTTP; in seconds
FEWEST_IN_A_CHUNK = 16  # equal values, which no weather has


class ZarrVariable(Sliceable):
    def __init__(self, variable: xr.Variable) -> None:
        super().__init__(variable.dims, variable, variable.attrs)
        self.chunks, self._fill = tuple(variable.encoding["chunks"]), variable.encoding.get("fill_value", 0)

    def without_absent_chunks(self, raw: NDArray[Any], where: Slices) -> NDArray[Any]:
        """Mask absent chunks. zarr reads one as its fill value, which is often 0 and not declared as missing."""
        if not (is_fill := raw == self._fill).any():
            return raw
        numbers = [
            np.arange(one.start, one.stop, one.step) // size for one, size in zip(where, self.chunks, strict=True)
        ]
        parts = [np.unique(one, return_index=True, return_inverse=True, return_counts=True) for one in numbers]
        for axis, (_, starts, _, _) in enumerate(parts):
            is_fill = np.logical_and.reduceat(is_fill, starts, axis)
        sizes = reduce(np.multiply.outer, [counts for *_, counts in parts])
        return np.ma.array(raw, mask=(is_fill & (sizes >= FEWEST_IN_A_CHUNK))[np.ix_(*(one[2] for one in parts))])


async def _retrying(request: Any, send: Any) -> Any:
    """A middleware of aiohttp's, since fsspec never tries a request again."""
    from aiohttp import ServerDisconnectedError

    for pause in _PAUSES:
        with suppress(ServerDisconnectedError):
            response = await send(request)
            if response.status not in _PASSING_STATUSES:
                return response
            response.release()
        await asyncio.sleep(pause)
    return await send(request)


class ZarrGroup(DatasetContainer):
    """A store opened through xarray, which knows where each Zarr version keeps dimension names and fill values."""

    def __init__(self, path: str) -> None:
        self._path = path.rstrip("/")
        self._options: dict[str, Any] = {}
        if is_url(path):
            self._dataset = self._open_url()
        else:
            self._dataset = on_bytes(self._open)(consolidated=kind_of(Path(path)) == FILLED)
        if (kind := self._dataset.attrs.get(KIND)) not in (None, FILLED):
            raise ArdaskError(f"is a store of {kind}, not of water vapour; give the files that it was made from")
        if kind and not self._dataset.attrs.get("complete"):
            raise ArdaskError("is unfinished; run the command that made it again")
        super().__init__(self._dataset)

    def __getitem__(self, name: str) -> Variable:
        return ZarrVariable(self._dataset.variables[name])

    def _open(self, **options: Any) -> xr.Dataset:
        return xr.open_dataset(
            self._path, engine="zarr", decode_cf=False, create_default_indexes=False, cache=False, **options
        )

    @on_bytes
    def _open_url(self) -> xr.Dataset:
        import fsspec

        scheme = self._path.partition("://")[0]
        try:
            fsspec.get_filesystem_class(scheme)
        except (ImportError, ValueError) as error:
            raise ArdaskError(f"{scheme}:// addresses cannot be read here: {error}") from None
        if scheme in _ANONYMOUS:
            # gcsfs has an error of its own for a bucket that is private.
            with suppress(Exception):
                dataset, self._options = self._open(storage_options=_ANONYMOUS[scheme]), _ANONYMOUS[scheme]
                return dataset
        if scheme.startswith("http"):
            return self._open(storage_options={"client_kwargs": {"middlewares": (_retrying,)}})
        return self._open()

    def signatures(self, name: str, time_axis: int | None, positions: NDArray[Any]) -> NDArray[np.uint64] | None:
        """For these steps of a variable, numbers that change when their own chunks do; None if that is not told."""
        variable = self._dataset.variables[name]
        count = 1 if time_axis is None else variable.shape[time_axis]
        # Listing every chunk of a cloud store takes longer than reading so small a part of it again.
        if len(positions) * 100 < count:
            return None
        if not (chunks := self._chunk_files(name)):
            return None
        length = 1 if time_axis is None else (variable.encoding.get("shards") or variable.encoding["chunks"])[time_axis]
        sums = np.full(-(-count // length), zlib.crc32(repr(sorted(variable.attrs.items())).encode()), np.uint64)
        for key, about in chunks.items():
            place = 0 if time_axis is None else int(re.split("[./]", key)[time_axis])
            if place < len(sums):
                sums[place] += np.uint64(zlib.crc32(repr([key, *map(about.get, _SIGNS_OF_CHANGE)]).encode()))
        # A step's place counts too, since its time may be corrected to another's.
        return sums[positions // length if time_axis is not None else np.zeros_like(positions)] + positions.astype("u8")

    def _chunk_files(self, name: str) -> dict[str, dict[str, Any]]:
        import fsspec

        if self._path.startswith("http"):  # A web server's listing, if it has one, gives no times.
            return {}
        files, folder = fsspec.url_to_fs(f"{self._path}/{name}", **self._options)
        files.invalidate_cache()
        try:
            found = files.find(folder, detail=True)
        except OSError:
            return {}
        keys = ((_CHUNK_KEY.fullmatch(path[len(folder) + 1 :]), about) for path, about in found.items())
        return {key[1]: about for key, about in keys if key}
