"""The formats that xarray's backends read for us: GRIB 1 and 2, and CDF-5."""

import os
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.reading.containers import Attributes, Sliceable, Slices, Variable, on_bytes, plain_attributes
from ardask.reading.paths import signature
from ardask.reading.quantities import KNOWN
from ardask.reading.recipes import bits_of


class DatasetContainer:
    """Raw values, as a file holds them."""

    _variable = Sliceable

    def __init__(self, dataset: xr.Dataset) -> None:
        self._dataset = dataset
        self.names = tuple(map(str, dataset.variables))

    def close(self) -> None:
        self._dataset.close()

    def __getitem__(self, name: str) -> Variable:
        variable = self._dataset.variables[name]
        return self._variable(variable.dims, variable, variable.attrs)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(self._dataset.attrs, wanted)


class _Messages(Sliceable):
    def read(self, where: Slices | None = None) -> NDArray[Any]:
        """cfgrib holds whole maps for all that it is asked for at once, however small the box."""
        if not where or len(where) < 3:
            return super().read(where)
        first, *rest = where
        places = range(first.start, first.stop, first.step or 1)
        return np.concatenate([Sliceable.read(self, (slice(one, one + 1), *rest)) for one in places])


class _Grib(DatasetContainer):
    _variable = _Messages


@on_bytes
def open_cdf5(path: str) -> DatasetContainer:
    dataset = xr.open_dataset(path, engine="netcdf4", decode_cf=False, create_default_indexes=False, cache=False)
    # The netCDF library would read zeros past the end.
    if os.path.getsize(path) < dataset.nbytes:
        dataset.close()
        raise EOFError("it is shorter than its variables")
    return DatasetContainer(dataset)


def open_grib(path: str) -> DatasetContainer:
    return _indexed_grib(path, signature(path))


@lru_cache(maxsize=8)
@on_bytes
def _indexed_grib(path: str, version: int) -> DatasetContainer:
    """GRIB has no table of contents, so a process goes through each file once, and leaves no index beside it."""
    import cfgrib

    wanted = {name: one for one in bits_of(KNOWN) for name in one.names}
    messages = cfgrib.FileStream(path, errors="raise").items()
    held = {(str(one.get("cfVarName")), str(one.get("typeOfLevel"))) for _, one in messages}
    parts = []
    for name, kind in sorted(held):
        if (
            name in wanted
            and wanted[name].on_levels == (kind == "isobaricInhPa")
            and (name not in "quv" or wanted[name].on_levels)
        ):
            options = {"indexpath": "", "errors": "raise", "filter_by_keys": {"cfVarName": name, "typeOfLevel": kind}}
            part = xr.open_dataset(path, engine="cfgrib", cache=False, decode_timedelta=True, backend_kwargs=options)
            # Humidity and winds have levels of their own.
            parts.append(
                part.rename({kind: f"{name}_level"})
                if wanted[name].on_levels
                else part.drop_vars(kind, errors="ignore")
            )
    if not parts:
        names = ", ".join(sorted({name for name, _ in held})[:30])
        raise ArdaskError(
            f"none of its fields ({names}) is known as water vapour or its transport; convert it to netCDF"
        )
    return _Grib(xr.merge(parts, compat="equals", join="exact", combine_attrs="drop_conflicts"))
