"""The messages of a GRIB file, through eccodes. Each says for itself what, where and when it is."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ardask.core.series import MEAN
from ardask.core.timeline import DAY
from ardask.formats.containers import on_bytes
from ardask.formats.paths import signature

SPREAD = "spread"  # in place of a member's label
MONTHLY_STREAMS = ("moda", "mnth", "edmo", "edmm", "msmm", "mmsa")  # ECMWF's
_SEPARABLE = ("regular_ll", "regular_gg")
_MEANS_OF_MEMBERS = (0, 1, 6)  # of GRIB 2's derived forecasts
WESTWARD, NORTHWARD, _BY_COLUMNS, _ZIGZAGS = 128, 64, 32, 16
_FILL = 1e20
_lock = threading.RLock()  # Not every build of eccodes is safe in threads.


@dataclass(frozen=True, eq=False)
class Geometry:
    kind: str  # eccodes' name
    digest: str
    shape: tuple[int, ...]  # rows and columns; or only the number of points
    axes: tuple[NDArray[np.float64], NDArray[np.float64]] | None  # None unless it is latitude by longitude
    scanning: int  # GRIB's flags for the order of the points
    uuid: str | None  # of a mesh

    def arranged(self, points: NDArray[Any]) -> NDArray[Any]:
        """The points as (row, column), from the order of a message."""
        if len(self.shape) == 1:
            return points[:, None]
        return points.reshape(self.shape, order="F" if self.scanning & _BY_COLUMNS else "C")


@dataclass(frozen=True, slots=True)
class Message:
    offset: int
    size: int
    part: int  # among the fields of one GRIB 2 message
    name: str
    short_name: str
    units: str
    level_type: str
    level: float
    issued: int
    seconds: int  # when it is valid; for a mean, its middle
    statistic: str  # over time, such as instant or avg
    span: int  # of that statistic, in seconds
    member: str | None
    hybrid: tuple[float, float] | None  # its level's coefficients: Pa, and a share of the surface pressure
    along_grid: bool  # whether components are along the grid's axes
    geometry: Geometry


class GribFile:
    def __init__(self, path: str) -> None:
        self.path, self.messages = path, messages_in(path, signature(path))

    @cached_property
    def by_name(self) -> dict[str, list[Message]]:
        """The messages of each name. ecCodes names a mean over time apart, as avg_q."""
        groups = defaultdict(list)
        for message in self.messages:
            groups[message.name.removeprefix("avg_")].append(message)
        return dict(groups)


@lru_cache(maxsize=16)
@on_bytes
def messages_in(path: str, version: int) -> list[Message]:
    """GRIB has no table of contents, so a process goes through each file once, and leaves no index beside it."""
    import eccodes

    with _lock:
        # Asked for GRIB alone, it fails whenever anything in the process has switched on fields that share a message.
        places = list(eccodes.codes_extract_offsets_sizes(path, eccodes.CODES_PRODUCT_ANY))
    found = []
    with open(path, "rb") as file:
        for offset, size in places:
            for part, content in enumerate(_fields_in(file, offset, size)):
                with _handle(content) as handle:
                    found.append(_described(handle, offset, size, part))
    return found


@on_bytes
def values_of(file: BinaryIO, message: Message) -> NDArray[np.float32]:
    """A message's values as (lat, lon) of its own geometry, with a fill that is beyond any real value."""
    import eccodes

    with _handle(_fields_in(file, message.offset, message.size)[message.part]) as handle:
        eccodes.codes_set(handle, "missingValue", _FILL)
        values = eccodes.codes_get_values(handle)
    geometry = message.geometry
    if geometry.scanning & _ZIGZAGS:
        axis = 1 if geometry.scanning & _BY_COLUMNS else 0
        lines = values.reshape(geometry.shape[axis], -1)
        lines[1::2] = lines[1::2, ::-1].copy()
    return geometry.arranged(values)


@on_bytes
def centres_of(path: str, message: Message) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The latitudes and longitudes of ``values_of``."""
    with open(path, "rb") as file, _handle(_fields_in(file, message.offset, message.size)[message.part]) as handle:
        return _centres(handle, message.geometry)


def _centres(handle: Any, geometry: Geometry) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The latitudes and longitudes by eccodes' point iterator, which follows every order of scanning."""
    import eccodes

    lat, lon = (geometry.arranged(eccodes.codes_get_array(handle, key)) for key in ("latitudes", "longitudes"))
    return lat, lon


@contextmanager
def _handle(content: bytes) -> Iterator[Any]:
    import eccodes

    with _lock:
        handle = eccodes.codes_new_from_message(content)
        try:
            yield handle
        finally:
            eccodes.codes_release(handle)


def _fields_in(file: BinaryIO, offset: int, size: int) -> list[bytes]:
    """The fields of a message, each as a message of its own.

    NCEP puts u and v in one, by repeating its sections from the fourth. eccodes reads those only through a switch and a
    cursor that the whole process shares, which threads and the user's own cfgrib upset.
    """
    file.seek(offset)
    content = file.read(size)
    if content[7] != 2:
        return [content]
    sections: dict[int, memoryview] = {}
    fields, start = [], 16
    while start < size - 4:
        length, number = int.from_bytes(content[start : start + 4]), content[start + 4]
        if length < 5 or start + length > size - 4:
            raise ValueError("a message's sections do not add up")
        # A bitmap's code of 254 stands for the last one.
        if not (number == 6 and content[start + 5] == 254):
            sections[number] = memoryview(content)[start : start + length]
        start += length
        if number == 7:
            fields.append([sections[one] for one in sorted(sections)])
    if len(fields) == 1:
        return [content]
    return [b"".join([content[:8], (20 + sum(map(len, one))).to_bytes(8), *one, b"7777"]) for one in fields]


def _described(handle: Any, offset: int, size: int, part: int) -> Message:
    import eccodes

    def get(key: str, kind: type | None = None) -> Any:
        return eccodes.codes_get(handle, key, kind) if eccodes.codes_is_defined(handle, key) else None

    def seconds(date: int, time: int) -> int:
        return int(datetime.strptime(f"{date:08}{time:04}", "%Y%m%d%H%M").replace(tzinfo=UTC).timestamp())

    name, short_name, statistic = get("cfVarName"), get("shortName"), get("stepType")
    if name in ("unknown", "~"):
        codes = ("discipline", "parameterCategory", "parameterNumber", "table2Version", "indicatorOfParameter")
        name = short_name = "var" + "_".join(str(code) for key in codes if (code := get(key, int)) is not None)
    issued, valid_time = seconds(get("dataDate"), get("dataTime")), seconds(get("validityDate"), get("validityTime"))
    span = 0
    if get("stream") in MONTHLY_STREAMS:
        statistic, span = "avg", 30 * DAY
    elif statistic != "instant":
        start, end = get("startStep", int), get("endStep", int)
        span = (valid_time - issued) * (end - start) // end if end else 0
        if span:
            valid_time -= span // 2
        elif statistic.startswith("avg"):
            span = 30 * DAY  # A mean of analyses, as of a month's, has no range of steps.
    derived, number = get("derivedForecast", int), get("number", int)
    member = None if number is None else str(number)
    if derived is not None or get("dataType") in ("em", "es"):
        member = MEAN if derived in _MEANS_OF_MEMBERS or (derived is None and get("dataType") == "em") else SPREAD
    elif get("percentileValue") is not None or get("probabilityType") is not None:
        member = SPREAD
    level_type, level = get("typeOfLevel"), get("level", float)
    if (units := get("units")) in ("unknown", "~"):
        units = ""
    hybrid = None
    if level_type == "hybrid" and 2 * level < (get("NV") or 0):
        # The coefficients are those of the interfaces.
        hybrid = tuple(eccodes.codes_get_array(handle, "pv").reshape(2, -1)[:, int(level) - 1 :][:, :2].mean(axis=1))
    geometry = _geometry(handle, get)
    along_grid = geometry.axes is None and bool(
        get("uvRelativeToGrid") or (get("resolutionAndComponentFlags") or 0) & 8
    )
    return Message(
        offset,
        size,
        part,
        name,
        short_name,
        units,
        level_type,
        level,
        issued,
        valid_time,
        statistic,
        span,
        member,
        hybrid,
        along_grid,
        geometry,
    )


_geometries: dict[str, Geometry] = {}


def _geometry(handle: Any, get: Callable[..., Any]) -> Geometry:
    if (digest := get("md5GridSection")) not in _geometries:
        kind, points = get("gridType"), get("numberOfDataPoints")
        shape = get("Nj") or 0, get("Ni") or 0
        if shape[0] * shape[1] == points:
            geometry = Geometry(kind, digest, shape, None, get("scanningMode") or 0, None)
        else:
            geometry = Geometry(kind, digest, (points,), None, 0, get("uuidOfHGrid", str))
        if kind in _SEPARABLE:
            lat, lon = _centres(handle, geometry)
            geometry = replace(geometry, axes=(lat[:, 0].copy(), lon[0].copy()))
        _geometries[digest] = geometry
    return _geometries[digest]
