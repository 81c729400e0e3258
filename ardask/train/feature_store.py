"""Opening a feature store, for the programs that consume one."""

from pathlib import Path

import xarray as xr

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.formats.stores import FEATURES, KIND, read_attributes, require_finished


def open_features(path: PathLike) -> xr.Dataset:
    """Open a feature store lazily. It must be finished and undamaged."""
    store = Path(path)
    attributes = read_attributes(store)
    if attributes.get(KIND) != FEATURES:
        cause = "is not a feature store" if store.exists() else "does not exist"
        raise ArdaskError(f"{store}: {cause}; make one with `ardask features`")
    require_finished(store, checksums=True)
    return xr.open_zarr(store, decode_times=xr.coders.CFDatetimeCoder(time_unit="s"))
