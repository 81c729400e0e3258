"""The steps of members and forecasts, laid out along dimensions of their own."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core import series
from ardask.core.series import ISSUED, MEMBER
from ardask.core.timeline import UNITS, Timeline
from ardask.core.types import Rows

_ABOUT = {
    ISSUED: {"standard_name": "forecast_reference_time"},
    MEMBER: {"standard_name": "realization"},
    "time": {"standard_name": "time"},
}


@dataclass(frozen=True, eq=False)
class Dimensions:
    """The axes of some steps, and each step's place on them. A lone member or issue is a scalar coordinate."""

    axes: dict[str, NDArray[Any]]  # times are in seconds
    places: dict[str, Rows]  # of each step, along each dimension
    calendar: str

    @classmethod
    def of(cls, steps: Timeline, whole: Timeline, *, by_member: bool = True) -> Self:
        """Lay out some ``steps`` of a ``whole``, all of whose parts have the same dimensions and members."""
        axes: dict[str, NDArray[Any]] = {}
        places: dict[str, Rows] = {}
        if steps.is_forecast:
            axes[ISSUED], issues = np.unique(steps.issues.seconds, return_inverse=True)
            if np.ptp(whole.issues.seconds):
                places[ISSUED] = issues
        if by_member and steps.series is not None and whole.series is not None and whole.labels:
            codes, first = np.unique(series.members_in(whole.series), return_index=True)
            axes[MEMBER] = np.array(series.labels_in(whole.series[first], whole.labels).tolist())
            if len(codes) > 1:
                places[MEMBER] = np.searchsorted(codes, series.members_in(steps.series))
        axes["time"], places["time"] = np.unique(steps.seconds, return_inverse=True)
        return cls(axes, places, steps.calendar)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.axes[name]) for name in self.places)

    @property
    def scalars(self) -> dict[str, str]:
        """The attribute by which a variable names the scalar coordinates."""
        names = " ".join(name for name in self.axes if name not in self.places)
        return {"coordinates": names} if names else {}

    def write(self, file: Any) -> None:
        """Write the axes into a netCDF file. Time is unlimited, as ARTMIP has it."""
        for name, values in self.axes.items():
            if name in self.places:
                file.createDimension(name, None if name == "time" else len(values))
            dims = (name,) if name in self.places else ()
            if name == MEMBER:
                write_members(file, values, dims)
            else:
                variable = file.createVariable(name, "f8", dims)
                variable.setncatts(_ABOUT[name] | {"units": UNITS, "calendar": self.calendar})
                variable[:] = values if dims else values[0]

    def unstacked(self, data: xr.Dataset) -> xr.Dataset:
        """Spread data with a row for each step over these dimensions. Absent steps are NaN. Lazy data stays lazy."""
        rows = np.full(self.shape, -1)
        rows[tuple(self.places.values())] = np.arange(len(self.places["time"]))
        coords: dict[Any, Any] = {name: array for name, array in data.coords.items() if name != "time"}
        for name, values in self.axes.items():
            labels = values if name == MEMBER else Timeline(values, self.calendar).dates()
            coords[name] = (name, labels, _ABOUT[name]) if name in self.places else ((), labels[0], _ABOUT[name])
        variables = {}
        for key, array in data.data_vars.items():
            maps = array.data[rows.ravel().clip(0)].reshape(*self.shape, *array.shape[1:], merge_chunks=False)
            variable = xr.Variable((*self.places, *array.dims[1:]), maps, array.attrs)
            variables[key] = variable.where(xr.Variable(tuple(self.places), rows >= 0)) if rows.min() < 0 else variable
        return xr.Dataset(variables, coords, data.attrs)


def write_members(file: Any, labels: NDArray[Any], dims: tuple[str, ...]) -> None:
    if labels.dtype.kind == "U":
        # cdo cannot open a file whose coordinate holds strings. xarray reads characters as those.
        letters = np.char.encode(labels)
        file.createDimension("member_letter", letters.itemsize)
        variable = file.createVariable(MEMBER, "S1", (*dims, "member_letter"))
        variable[:] = letters.view("S1").reshape(variable.shape)
        variable.setncatts({"_Encoding": "utf-8"})
    else:
        variable = file.createVariable(MEMBER, "i8" if labels.max() >= 2**31 else "i4", dims)
        variable[:] = labels if dims else labels[0]
    variable.setncatts(_ABOUT[MEMBER])
