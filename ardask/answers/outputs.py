"""The folder of an answer, and its maps."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, ResultFile, naming_write_errors
from ardask.core.provenance import ardask_version
from ardask.core.timeline import SEASONS
from ardask.core.types import Array
from ardask.grids.window import Window


def claimed(folder: PathLike | None, names: Iterable[str], what: str) -> dict[str, ResultFile]:
    """Claim the files before the work, so that a refusal comes at once. With no folder there are none."""
    if folder is not None and Path(folder).is_file():
        raise ArdaskError(f"{folder}: exists and is not a folder; choose another output")
    return {} if folder is None else {name: ResultFile.claimed(Path(folder, name), what) for name in names}


def maps_dataset(
    maps: Mapping[str, tuple[Array, str, str]], window: Window, title: str, notes: list[str]
) -> xr.Dataset:
    """Each map, or one for each season, has its meaning and units. They are placed on the input's own axes."""
    mapping = {name: one for name, one in window.attributes.items() if name != "coordinates"}
    variables = {}
    for name, (values, long_name, units) in maps.items():
        placed = np.array(
            [window.placed(one, np.nan) for one in values.astype(np.float32).reshape(-1, *window.map_shape)]
        )
        dims = ("season", *window.dims)[3 - values.ndim :]
        variables[name] = (
            dims,
            placed if values.ndim == 3 else placed[0],
            {"long_name": long_name, "units": units, **mapping},
        )
    about = {
        "Conventions": "CF-1.8",
        "title": title,
        "history": f"written by ardask {ardask_version()}",
        "comment": "\n".join(notes),
    }
    dataset = xr.Dataset(variables, window.coords(), about)
    if "season" in dataset.dims:
        dataset = dataset.assign_coords(season=("season", list(SEASONS), {"long_name": "season"}))
    return dataset


def write_maps(dataset: xr.Dataset, path: Path) -> None:
    encoding: dict[Any, dict[str, Any]] = {name: {"zlib": True, "complevel": 1} for name in dataset}
    # cdo cannot open a file whose coordinate holds strings.
    encoding |= {
        name: {"dtype": "S1"} if dataset[name].dtype.kind == "U" else {"_FillValue": None} for name in dataset.coords
    }
    with naming_write_errors(path):
        dataset.to_netcdf(path, engine="netcdf4", encoding=encoding)
