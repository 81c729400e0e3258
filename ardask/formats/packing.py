"""Which raw values are missing, and what the others unpack to. netCDF4 decides, once for each set of attributes."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.formats.containers import Attributes, library_lock
from ardask.kernels.bytes import looked_up

Unpacker = Callable[[NDArray[Any]], NDArray[np.float32]]  # it may overwrite what it is given
# MERRA-2 fills with 1e15, CMIP with 1e20 and netCDF with 1e37, whether or not they say so.
ANY_FILL = 1e14
NUMBERS = (
    *("scale_factor", "add_offset"),
    *("_FillValue", "missing_value", "flag_values"),
    *("valid_range", "valid_min", "valid_max"),
)
Declared = tuple[tuple[str, np.dtype[Any], bytes], ...]  # attributes, in a form that can be hashed


def declared(attributes: Attributes) -> Declared:
    found = []
    for name, value in attributes.items():
        if name in NUMBERS:
            try:
                numbers = np.array(value.replace(",", " ").split(), float) if isinstance(value, str) else value
            except ValueError:
                raise ArdaskError(f"its attribute {name} is {value!r}, and not a number; correct it") from None
            if len(numbers):
                found.append((name, numbers.dtype, numbers.tobytes()))
    return tuple(found)


@lru_cache(maxsize=64)
def unpacker(dtype: np.dtype[Any], is_unsigned: bool, given: Declared) -> Unpacker:
    """Fills of ``ANY_FILL`` and beyond may be left in, since a map's highest value shows them for nothing."""
    if dtype.kind == "b" or dtype == np.float16:  # netCDF has neither
        return lambda raw: unpacker(np.dtype(np.float32), False, given)(raw.astype(np.float32))
    stored = dtype.newbyteorder("=")
    meant = np.dtype(stored.str.replace("i", "u")) if is_unsigned else stored
    attributes = _in_own_type({name: np.frombuffer(content, kind) for name, kind, content in given}, stored, meant)
    ask = partial(_through_netcdf, attributes | ({"_Unsigned": "true"} if meant != stored else {}))
    probes = _probes(attributes, stored, meant)
    answers = ask(probes.view(stored))
    is_known = ~np.ma.getmaskarray(answers)
    if meant == stored and is_known.any() and (answers.data == probes)[is_known].all():
        low, high = probes[is_known][[0, -1]]
        tests: list[tuple[Any, Any]] = [(np.equal, one) for one in probes[~is_known] if low < one < high]
        if not is_known[0]:
            tests.append((np.less, low))
        if not is_known[-1]:
            tests.append((np.greater, high))
        return partial(_masked, [(test, one) for test, one in tests if abs(float(one)) < ANY_FILL])
    if dtype.itemsize > 2:
        return lambda raw: _as_floats(ask(raw.astype(stored).ravel())).reshape(raw.shape)
    codes = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    table = _as_floats(ask(codes.view(dtype).astype(stored)))
    return lambda raw: looked_up(table, np.require(raw, requirements=["C", "W"]).view(codes.dtype).ravel()).reshape(
        raw.shape
    )


def _in_own_type(numbers: Attributes, stored: np.dtype[Any], meant: np.dtype[Any]) -> Attributes:
    """netCDF4 ignores markers and limits that are not of the variable's type, as in many a real file."""
    scale = float(numbers.get("scale_factor", [1])[0])
    offset = float(numbers.get("add_offset", [0])[0])
    converted: Attributes = {"scale_factor": scale, "add_offset": offset} if (scale, offset) != (1, 0) else {}
    span: Any = np.finfo(meant) if meant.kind == "f" else np.iinfo(meant)
    markers: Attributes = {}
    for name, values in numbers.items():
        is_limit = name.startswith("valid")
        if name in ("scale_factor", "add_offset"):
            continue
        if values.dtype.newbyteorder("=") == stored:
            values = values.astype(stored)
        elif is_limit or meant.kind == "f":
            if meant.kind != "f" and values.dtype.kind == "f":
                # Such limits are meant for the unpacked values, as in NCEP's files.
                values = np.sort(np.rint((values.astype(float) - offset) / scale))
            values = np.clip(values.astype(float), span.min, span.max).astype(meant).view(stored)
        else:
            values = values[(values == np.rint(values)) & (values >= np.iinfo(stored).min) & (values <= span.max)]
            values = values.astype(np.int64).astype(stored)
        if is_limit:
            converted[name] = values
        else:
            markers[name] = values
    if len(fill := markers.get("_FillValue", ())):
        converted["_FillValue"] = fill[0]
    if len(every := np.concatenate([np.zeros(0, stored), *markers.values()])):
        converted["missing_value"] = every
    return converted


def _probes(attributes: Attributes, stored: np.dtype[Any], meant: np.dtype[Any]) -> NDArray[Any]:
    """Ascending values, among them all at which being missing can begin or end."""
    import netCDF4

    named = [np.ravel(one) for name, one in attributes.items() if name not in ("scale_factor", "add_offset")]
    points = np.concatenate([np.array([0, netCDF4.default_fillvals[stored.str[1:]]], stored), *named]).view(meant)
    if meant.kind == "f":
        points = np.append(points[np.isfinite(points)], np.array([-1, 1], meant) * np.finfo(meant).max)
        return np.unique([np.nextafter(points, end) for end in (points.min(), points, points.max())])
    # Integers wrap round, so the ends are each other's neighbours.
    points = np.append(points, np.array([np.iinfo(meant).min], meant))
    return np.unique([points - 1, points, points + 1])


def _through_netcdf(attributes: Attributes, raw: NDArray[Any]) -> np.ma.MaskedArray[Any, Any]:
    import netCDF4

    others = dict(attributes)
    with library_lock(), netCDF4.Dataset("unpacking", "w", memory=raw.nbytes, format="NETCDF3_64BIT_DATA") as file:
        file.createDimension("cell", len(raw))
        variable = file.createVariable("raw", raw.dtype, "cell", fill_value=others.pop("_FillValue", None))
        # netCDF's own guide gives bytes no default fill, and netCDF4 agrees where nothing is filled in.
        file.set_fill_off()
        variable[:] = raw
        variable.setncatts(others)
        return np.ma.asarray(variable[:])


def _as_floats(values: np.ma.MaskedArray[Any, Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return np.ma.filled(values.astype(np.float32), np.nan)


def _masked(tests: list[tuple[Any, Any]], raw: NDArray[Any]) -> NDArray[np.float32]:
    missing = [test(raw, value) for test, value in tests]
    values = raw.astype(np.float32, copy=False)
    for cells in missing:
        np.copyto(values, np.nan, where=cells)
    return values
