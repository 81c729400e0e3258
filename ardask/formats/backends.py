"""Files that xarray opens for us."""

import os
from collections.abc import Collection

import xarray as xr

from ardask.formats.containers import Attributes, Sliceable, Variable, on_bytes, plain_attributes


class DatasetContainer:
    """An undecoded Dataset, whose values are raw, as the file holds them."""

    def __init__(self, dataset: xr.Dataset) -> None:
        self._dataset = dataset
        self.names = tuple(map(str, dataset.variables))

    def close(self) -> None:
        self._dataset.close()

    def __getitem__(self, name: str) -> Variable:
        variable = self._dataset.variables[name]
        return Sliceable(variable.dims, variable, variable.attrs)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(self._dataset.attrs, wanted)


@on_bytes
def open_cdf5(path: str) -> DatasetContainer:
    dataset = xr.open_dataset(path, engine="netcdf4", decode_cf=False, create_default_indexes=False, cache=False)
    # The netCDF library would read zeros past the end.
    if os.path.getsize(path) < dataset.nbytes:
        dataset.close()
        raise EOFError("it is shorter than its variables")
    return DatasetContainer(dataset)
