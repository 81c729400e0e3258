"""A climatology as a CF netCDF file, whether ardask or its user wrote it."""

import calendar
import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, UnfitError
from ardask.core.files import PathLike, naming_write_errors
from ardask.core.grid import Grid
from ardask.core.provenance import ardask_version, public_name
from ardask.core.region import WHOLE_INPUT
from ardask.core.types import Maps, Rows
from ardask.fields.decoding import spelling
from ardask.fields.quantities import IVT, IWV, Quantity
from ardask.formats.containers import library_lock
from ardask.grids.window import Cutout, Window

type Given = PathLike | xr.Dataset

LEVELS, POLEWARD, VAPOUR, CYCLE, ANOMALIES = "guan_waliser", "wille", "wille_iwv", "mundhenk_cycle", "mundhenk_limits"
RANKS = (94.0, 95.0, 97.0, 98.0)
FORMAT, STEPS, ONLY_MONTHS = "ardask_climatology_format", "steps", "months"  # attributes; the last is a cycle's
FORMAT_VERSION = 1
_ABOUT = ("period", "input", STEPS, "comment")  # the attributes that stay with a copy
_AXES = {"latitude": "lat", "longitude": "lon"}


class Variable(NamedTuple):
    dims: tuple[str, ...]
    quantity: Quantity
    long_name: str
    least_peak: float  # in any climate, so that a file in other units is told


VARIABLES = {
    LEVELS: Variable(("month", "percentile", "lat", "lon"), IVT, "limits of IVT, raised to their floor", 15),
    POLEWARD: Variable(("month", "lat", "lon"), IVT, "limit of the poleward vapour transport", 10),
    VAPOUR: Variable(("month", "lat", "lon"), IWV, "limit of the water vapour", 0.2),
    CYCLE: Variable(("term", "lat", "lon"), IVT, "annual cycle of IVT", 10),
    ANOMALIES: Variable(("rank",), IVT, "percentiles of daily anomalies of IVT over the North Pacific", 10),
}
_COORDINATES = {
    "month": {"long_name": "calendar month"},
    "percentile": {"long_name": "percentile", "units": "percent"},
    "rank": {"long_name": "percentile of the anomalies", "units": "percent"},
    "term": {"long_name": "0 for the mean, then the cosine and sine of each harmonic, in days from 1 January"},
}


@dataclass(frozen=True, eq=False)
class Climatology:
    """A climatology, cut and turned to one input's grid."""

    data: xr.Dataset
    window: Cutout
    name: str  # in messages

    @classmethod
    def read(cls, given: Given, names: Collection[str], window: Window) -> Self:
        """Read and check a climatology. It may cover more than the input, but must have the same cells."""
        name = "the climatology" if isinstance(given, xr.Dataset) else public_name(str(given))
        try:
            if isinstance(given, xr.Dataset):
                return cls(_checked(given, names, window.grid), window.regular, name)
            with xr.open_dataset(Path(given).expanduser(), engine="netcdf4", decode_times=False) as file:
                return cls(_checked(file, names, window.grid), window.regular, name)
        except ArdaskError as error:
            raise type(error)(f"{name}: {error}") from None
        except (OSError, RuntimeError) as error:
            raise ArdaskError(f"{name}: is no readable netCDF file ({error}); `ardask climatology` makes one") from None

    def only(self, names: Collection[str]) -> Self:
        """A copy without the other variables, and the months that only those have."""
        data = self.data[list(names)]
        return replace(self, data=data.dropna("month", how="all") if "month" in data.dims else data)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(np.array(self.months, "<i4").tobytes())
        for name in sorted(map(str, self.data)):
            digest.update(np.nan_to_num(self.data[name].to_numpy(), nan=-1).astype("<f4", order="C").data)
        return digest.hexdigest()[:16]

    @property
    def months(self) -> list[int]:
        """The months that it serves."""
        if "month" in self.data.dims:
            return self.data["month"].to_numpy().tolist()
        return np.ravel(self.data[CYCLE].attrs.get(ONLY_MONTHS, range(1, 13))).tolist()

    def require_months(self, months: Collection[int]) -> None:
        if lacking := sorted(set(months) - set(self.months)):
            raise ArdaskError(
                f"{self.name}: has no {' or '.join(map(str, self.data))} for {month_names(lacking)}, which the input "
                "has; give a climatology with those months, or choose a period with --start and --end"
            )

    def __str__(self) -> str:
        about = ", ".join(str(self.data.attrs[name]) for name in ("period", "comment") if name in self.data.attrs)
        return f"{self.digest} ({about})" if about else self.digest

    def dataset(self) -> xr.Dataset:
        """The climatology as its file has it, on the input's own axes."""
        variables = {}
        for name, values in self.data.items():
            maps, known = values.to_numpy(), VARIABLES[str(name)]
            if "lat" in values.dims:
                placed = [self.window.placed(one, np.nan) for one in maps.reshape(-1, *maps.shape[-2:])]
                maps = np.reshape(placed, (*maps.shape[:-2], *self.window.shape))
            variables[name] = (
                values.dims,
                maps,
                {"long_name": known.long_name, "units": known.quantity.units} | values.attrs,
            )
        coords = {
            name: (name, self.data[name].to_numpy().astype("i4" if name in ("month", "term") else "f8"), attributes)
            for name, attributes in _COORDINATES.items()
            if name in self.data.dims
        }
        made_by = f"ardask {ardask_version()}"
        about = {
            "Conventions": "CF-1.8",
            "title": "A climatology for finding atmospheric rivers",
            "history": f"written by {made_by}",
            FORMAT: np.int32(FORMAT_VERSION),
        }
        return xr.Dataset(variables, coords | self.window.coords(), about | self.data.attrs)

    def write(self, path: Path) -> None:
        dataset = self.dataset()
        with naming_write_errors(path):
            dataset.to_netcdf(path, engine="netcdf4", encoding={name: {"_FillValue": None} for name in dataset.coords})

    def maps(self, name: str, copy: Path | None) -> Limits:
        """One variable for a stage. ``copy`` is where it will have been written, so workers need not be sent it."""
        if copy:
            return Limits(self.months, (copy.absolute(), self.digest, name), self.window)
        return Limits(self.months, self.data[name].to_numpy(), self.window)


@dataclass(frozen=True, eq=False)
class Limits:
    """One variable, as a stage holds it."""

    months: list[int]
    values: Maps | tuple[Path, str, str]  # or else a file, its digest and the variable's name
    window: Cutout

    def of(self, month: int | None) -> Maps:
        """The limits in this month. None is for a variable without months."""
        place = None if month is None else self.months.index(month)
        if isinstance(self.values, tuple):
            maps = _read_part(*self.values, place, self.window.rows.tobytes(), self.window.columns.tobytes())
        else:
            maps = np.ascontiguousarray(self.values if place is None else self.values[place])
        # Beyond a domain, no value passes a limit.
        covered = self.window.grid.covered
        return maps if covered is None else np.where(covered, maps, np.float32(1e6))


@lru_cache(maxsize=6)
def _read_part(path: Path, digest: str, name: str, place: int | None, rows: bytes, columns: bytes) -> Maps:
    with library_lock(), netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        maps = file[name][... if place is None else place]
    return maps.take(np.frombuffer(rows, np.intp), -2).take(np.frombuffer(columns, np.intp), -1)


def month_names(months: Collection[int]) -> str:
    return ", ".join(calendar.month_name[month] for month in months)


def _checked(file: xr.Dataset, names: Collection[str], grid: Grid) -> xr.Dataset:
    if file.attrs.get(FORMAT, 0) > FORMAT_VERSION:
        raise ArdaskError("was made by a later release; upgrade ardask")
    lowered = {name: str(name).lower() for name in {*file.variables, *file.dims}}
    plain = {name: _AXES.get(lower, lower) for name, lower in lowered.items()}
    file = file.rename({name: new for name, new in plain.items() if new != name and new not in plain})
    if lacking := [name for name in names if name not in file]:
        raise UnfitError(f"has no variable {lacking[0]}; `ardask climatology` makes one that has")
    if not {"lat", "lon"} <= file.indexes.keys():
        raise ArdaskError("has no axes lat and lon; add them")
    rows, columns = _cells_of(grid, file["lat"].to_numpy(), file["lon"].to_numpy())
    variables = {name: _variable(file[name], name, rows, columns) for name in names}
    return xr.Dataset(variables, attrs={name: file.attrs[name] for name in _ABOUT if name in file.attrs})


def _cells_of(grid: Grid, lat: NDArray[Any], lon: NDArray[Any]) -> tuple[Rows, Rows]:
    other = WHOLE_INPUT.box.cut(lat, lon)[2]
    apart = np.abs(lat[:, None] - grid.lat), np.abs((lon[:, None] - grid.lon + 180) % 360 - 180)
    if max(one.min(axis=0).max() for one in apart) > 2e-3 or not np.allclose(other.spacing, grid.spacing, 0.1):
        raise ArdaskError(
            f"is of another grid ({other}) than the input ({grid}); make it from data on the input's grid, or regrid it"
        )
    return apart[0].argmin(axis=0), apart[1].argmin(axis=0)


def _variable(values: xr.DataArray, name: str, rows: Rows, columns: Rows) -> xr.DataArray:
    known = VARIABLES[name]
    if "month" in known.dims and "month" in values.coords and not values["month"].ndim:
        values = values.expand_dims("month")
    if set(values.dims) != set(known.dims):
        raise ArdaskError(f"{name} has the dimensions {values.dims}, and needs {known.dims}")
    values, attributes = values.reset_coords(drop=True).transpose(*known.dims).load(), values.attrs
    values = values.isel(lat=rows, lon=columns, missing_dims="ignore").drop_vars(["lat", "lon"], errors="ignore")
    units = spelling(str(attributes.get("units", known.quantity.units)))
    if units not in known.quantity.factors:
        raise ArdaskError(f"{name} is in {attributes['units']!r}, and not in {known.quantity.units}; convert it")
    values = _in_order(known.quantity.factors[units] * values, name).astype(np.float32)
    levels = values[0] if name == CYCLE else values
    if not (levels.min() >= 0 and known.least_peak <= levels.max() <= known.quantity.limits[1]):
        raise ArdaskError(
            f"{name} runs from {levels.min():g} to {levels.max():g}, which is no climate in {known.quantity.units}; "
            "check its units and its _FillValue"
        )
    values.attrs = {key: attributes[key] for key in (ONLY_MONTHS, "comment") if key in attributes}
    return values


def _in_order(values: xr.DataArray, name: str) -> xr.DataArray:
    """The values with rising months and percentiles, and without months that are empty."""
    axes: Mapping[Any, Any] = values.indexes
    if "month" in values.dims:
        if "month" not in axes or not (axes["month"].is_unique and axes["month"].isin(range(1, 13)).all()):
            raise ArdaskError(f"{name} needs a coordinate month, with numbers from 1 to 12")
        values = values.assign_coords(month=axes["month"].astype(int)).sortby("month").dropna("month", how="all")
        if not values.size:
            raise ArdaskError(f"{name} has no value in the input's area")
    if name == CYCLE and values.sizes["term"] % 2 == 0:
        raise ArdaskError(f"{name} needs the mean, and then a cosine and a sine for each harmonic")
    for axis in {"percentile", "rank"} & set(values.dims):
        values = values.sortby(axis) if axis in axes else values
        if (values.diff(axis) < 0).any() or (axis == "rank" and values.isnull().any()):
            raise ArdaskError(f"{name} must rise with its {axis}")
    if name == ANOMALIES and (len(values) != len(RANKS) or set(axes.get("rank", RANKS)) != set(RANKS)):
        raise ArdaskError(f"{name} needs the ranks {', '.join(f'{rank:g}' for rank in RANKS)}")
    return values.assign_coords(rank=list(RANKS)) if name == ANOMALIES else values
