"""A source in the user's own xarray, lazy or loaded, read as the file that it could have come from."""

import json
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.choices import DEFAULT_REGION
from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.region import Region, load_region
from ardask.core.series import Origins
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows
from ardask.core.words import counted
from ardask.fields.contents import Contents, Menu, Request
from ardask.fields.cube import ORDER, Cube
from ardask.fields.decoding import BLANK, Decoder
from ardask.fields.levels import Levels
from ardask.fields.lineage import LINEAGE, VARIABLE, Lineage, labels_of
from ardask.fields.naming import Var, var_text
from ardask.fields.quantities import COVERAGE, KNOWN, Quantity
from ardask.fields.recipes import Recipe, bits_of
from ardask.fields.stamps import NoTimeError
from ardask.formats.containers import (
    AbsentError,
    Attributes,
    Sliceable,
    UnreadableError,
    Variable,
    most_telling,
    plain_attributes,
)
from ardask.formats.stores import KIND
from ardask.formats.zarr_input import FEWEST_IN_A_CHUNK
from ardask.grids.remap import Remapping
from ardask.grids.window import Cutout, Window
from ardask.reading.source import (
    FILE_STATE,
    NO_MERRA_STREAM,
    NO_PATH,
    PROBLEM,
    REMARK,
    Reference,
    Source,
    block_length,
    steps_at_a_time,
    turn,
)
from ardask.reading.streams import Arrays, Stream, as_index, boxed, each_block, grouped, in_blocks

Data = xr.DataArray | xr.Dataset

REGION, INHERITED = "ardask_region", "ardask_dataset"  # attributes, in JSON, of what ``open_archive`` gives
_UNNAMED = "the array"


@dataclass(frozen=True, eq=False, kw_only=True)
class ArraySource(Source):
    makers: dict[Quantity, _Maker]
    raw: dict[Quantity, list[Any]]  # what each is made from: dask arrays of the box, as (time, level, lat, lon, expver)
    times: Timeline
    given: Origins  # of those times
    spans: NDArray[np.int64] | None  # the intervals of those times
    rows: Rows
    depth: int  # the steps in a chunk of the file that xarray has opened, if it has not read or chunked it

    @property
    def timeline(self) -> Timeline:
        return self.times[self.rows]

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, rows=np.atleast_1d(self.rows[rows]))

    def origins(self) -> Origins:
        return self.given.only(self.rows)

    def in_series(self, numbers: NDArray[np.int64] | None) -> Self:
        series = None if numbers is None else np.full(len(self.times), numbers[0])
        if series is not None:
            series[self.rows] = numbers
        times = Timeline(self.times.seconds, self.times.calendar, series, tuple(labels_of(self.lineage)))
        return replace(self, times=times, rows=self.rows[np.argsort(times.keys[self.rows], kind="stable")])

    def holders(self, row: int) -> list[str]:
        return [self.reference.path]

    def holds(self, quantity: Quantity) -> bool:
        return quantity in self.makers or (quantity == COVERAGE and self.coverage is not None)

    def intervals(self) -> NDArray[np.int64]:
        return super().intervals() if self.spans is None else self.spans[self.rows]

    def file_states(self) -> NDArray[np.void]:
        return np.full(len(self.rows), np.array((0, NO_PATH, NO_PATH, NO_MERRA_STREAM), FILE_STATE))

    def cuts(self) -> Bools:
        return np.diff(self.rows // self.depth, prepend=-1) != 0

    def stream(self, blocks: Sequence[Rows], names: Collection[str]) -> Any:
        import dask.array as da

        names, window = self.with_partners(names), self.reference.window
        makers = [
            maker for quantity, maker in self.makers.items() if quantity.key in names or quantity == self.quantities[0]
        ]
        # Levels take far more memory than what is made of them.
        levels = max(len(maker.recipe.levels) if maker.recipe else 0 for maker in makers)
        length = max(1, _steps_a_chunk(window) // max(2 * levels, 1))
        if isinstance(window, Cutout) and not levels:
            length = max(map(len, blocks))
        batches = [in_blocks(self.rows[rows], length) for rows in blocks]
        lengths = tuple(len(batch) for of_block in batches for batch in of_block)
        rows = self.rows[np.concatenate(blocks)]
        raws = [one[as_index(rows)].rechunk({0: lengths}) for maker in makers for one in self.raw[maker.quantity]]
        making = _Making(makers, self.coverage if COVERAGE.key in names else None, PROBLEM in names, self.turns)
        steps = da.from_array(rows.reshape(-1, 1, 1, 1, 1), (lengths, 1, 1, 1, 1))
        made = da.map_blocks(
            making, steps, *raws, name=f"read-{uuid.uuid4().hex}", chunks=(1,) * 5, meta=np.empty((0,) * 5, object)
        )
        bounds = np.cumsum([0, *map(len, batches)])
        return each_block(_chained, grouped(made, [range(*pair) for pair in pairwise(bounds)]), label="steps")


def _chained(streams: Sequence[Stream]) -> Stream:
    return [fields for stream in streams for fields in stream]


@dataclass(frozen=True)
class _Maker:
    """Makes one quantity from raw blocks."""

    quantity: Quantity
    decoders: dict[Quantity, Decoder]
    recipe: Recipe | None
    window: Window

    def __call__(self, raws: Sequence[NDArray[Any]], steps: Rows) -> NDArray[np.float32]:
        parts = {
            one: decode.merged(np.array(raw if one.on_levels else raw[:, 0]), steps)
            for (one, decode), raw in zip(self.decoders.items(), raws, strict=True)
        }
        return self.recipe.make(parts, self.window.grid, {}) if self.recipe else parts[self.quantity]


@dataclass(frozen=True)
class _Making:
    makers: Sequence[_Maker]  # the first quantity's comes first
    coverage: Bools | None
    tolerant: bool
    turns: bool

    def __call__(self, steps: Rows, *raws: NDArray[Any]) -> NDArray[np.object_]:
        few = map(as_index, in_blocks(len(steps), steps_at_a_time(self.makers[0].window)))
        return boxed([self._fields(steps.ravel()[some], (raw[some] for raw in raws)) for some in few], 5)

    def _fields(self, steps: Rows, raws: Iterator[NDArray[Any]]) -> Arrays:
        count = len(steps)
        fields = {name: np.full(count, "", object) for name in (PROBLEM, REMARK)}
        for maker in self.makers:
            try:
                maps = maker([next(raws) for _ in maker.decoders], steps)
            except ArdaskError as error:
                is_essential = maker is self.makers[0] or maker.quantity.is_flag
                if is_essential and not self.tolerant:
                    raise ArdaskError(f"{_UNNAMED}: {error}") from None
                fields[PROBLEM if is_essential else REMARK][:] = f"{_UNNAMED}: {error}"
                maps = np.full((count, *maker.window.map_shape), np.nan, np.float32)
            fields[maker.quantity.key] = maker.quantity.typed(maps)
        if self.turns:
            turn(fields, self.makers[0].window)
        if self.coverage is not None:
            fields[COVERAGE.key] = fields.get(COVERAGE.key, np.ones((count, 1, 1), bool)) & self.coverage
        return fields


def region_of(data: Any) -> Region:
    """The region that ``open_archive`` cut an array for, or else the default."""
    text = _inherited(data, REGION) if isinstance(data, Data) else None
    return Region.from_dict(json.loads(text)) if text else load_region(DEFAULT_REGION)


def _inherited(data: Data, name: str) -> str | None:
    arrays = data.data_vars.values() if isinstance(data, xr.Dataset) else ()
    return next((one.attrs[name] for one in (data, *arrays) if name in one.attrs), None)


def wrap_array(
    data: Data,
    region: Region,
    quantities: tuple[Quantity, ...],
    var: Var | None,
    remapping: Remapping | None = None,
    *,
    timeless: bool = False,
) -> ArraySource:
    """The steps keep their order. If ``timeless``, their times are made up and must not be shown."""
    container, file = _Container(data), data.encoding.get("source")
    name = f"{_UNNAMED} from {public_name(file)}" if file else _UNNAMED
    try:
        if data.attrs.get(KIND) and not data.attrs.get("complete"):
            raise ArdaskError("is of an unfinished store; run the command that made it again")
        request = Request(
            quantities, var_text(var) or container.own_name(quantities[0]), region.box, remapping or Remapping()
        )
        contents = request.contents(container)
        menu = _menu(request, contents)
        cubes = {one: field for one, field in contents.fields.items() if isinstance(field, Cube)}
        first = next(cubes[one] for one in request.stepping(menu) if one in cubes)
        times = Timeline(np.arange(first.count)) if timeless else _times(first, file or "")
        makers, raw, remarks = {}, {}, []
        given = first.origins(file or "", times)
        for quantity, recipes in menu.items():
            recipe = None if quantity in cubes else recipes[0]
            parts = {one: cubes[one] for one in (recipe.reads if recipe else (quantity,))}
            try:
                for part in parts.values():
                    _require_alongside(part, first, file or "", times)
            except ArdaskError as error:
                if quantity == quantities[0] or quantity.is_flag:
                    raise
                remarks.append(f"Its {quantity.title} is not used: {error}.")
                continue
            makers[quantity] = _Maker(quantity, {one: part.decode for one, part in parts.items()}, recipe, first.window)
            remarks += [remark for part in parts.values() for remark in part.remarks]
            raw[quantity] = [
                _box(container, part, first.count, recipe.levels if recipe else ()) for part in parts.values()
            ]
        used = {cubes[one] for maker in makers.values() for one in maker.decoders if one.is_signed}
        turns = request.turns({one: menu[one] for one in makers}, {bool(one.along_grid) for one in used})
        lineage = _lineage(data, container, file or "", first, times) | request.traits(menu)
    except (ArdaskError, UnreadableError) as error:
        kind = type(error) if isinstance(error, ArdaskError) else ArdaskError
        raise kind(f"{name}: {error}") from None
    for quantity in request.sought_beside(menu) & contents.errors.keys():
        if not isinstance(contents.errors[quantity], AbsentError):
            remarks.append(f"Its {quantity.title} is not used: {contents.errors[quantity]}.")
    return ArraySource(
        quantities=quantities,
        var=var_text(var),
        region=region,
        reference=Reference(name, first.name, first.units, first.window),
        lineage=lineage,
        inputs=[name],
        recipes=frozenset(one.recipe.name for one in makers.values() if one.recipe),
        turns=turns,
        remarks=list(dict.fromkeys(remarks)),
        makers=makers,
        raw=raw,
        times=times,
        given=given,
        spans=first.intervals(times) if first.quantity.is_any else None,
        rows=np.arange(first.count),
        depth=_depth(container, first),
    )


def _menu(request: Request, contents: Contents) -> Menu:
    """The menu, which has the first quantity; or else this raises the most telling cause."""
    menu: Menu = {}
    errors: list[ArdaskError] = []
    try:
        menu = request.menu({quantity: field.levels for quantity, field in contents.fields.items()})
    except ArdaskError as error:
        errors.append(error)
    essential = [error for quantity, error in contents.errors.items() if quantity in request.essential(menu)]
    if request.quantities[0] not in menu or not all(isinstance(error, AbsentError) for error in essential):
        raise most_telling([*(error for error in essential if type(error) is not AbsentError), *errors, *essential])
    return menu


def _require_alongside(part: Cube, first: Cube, file: str, times: Timeline) -> None:
    if not first.window.matches(part.window):
        raise ArdaskError(f"the grid of {part.name} differs from that of {first.name}; regrid it")
    if not (part.is_timeless or part.time_key == first.time_key):
        raise ArdaskError(f"{part.name} does not have the steps of {first.name}; give them one time coordinate")
    if not part.quantity.is_flag:
        part.traits(file, times)


def _times(field: Cube, file: str) -> Timeline:
    if not field.count:
        raise ArdaskError("has no step")
    try:
        # Only a lone map is stamped from its file's name: more might be any selection of the file's steps.
        times = field.timeline(file if field.count == 1 or field.layout.lead else "")
    except NoTimeError:
        raise NoTimeError("has no usable times; give it a time coordinate of dates") from None
    if len(times) != field.count:
        raise NoTimeError(
            f"has {counted(len(times), 'time')} for {field.count} steps; give it a time coordinate of dates"
        )
    return times


def _box(container: _Container, field: Cube, count: int, levels: Levels) -> Any:
    variable, window = _as_stored(container.variables[field.name], field.quantity), field.window
    dims = dict(zip(field.layout.roles, variable.dims, strict=True))
    single = {dim: 0 for dim, role in zip(variable.dims, field.layout.roles, strict=True) if role == "single"}
    cut = {dims["level"]: field.level_places(levels)} if "level" in dims else {}
    if isinstance(window, Cutout):
        cut |= {dims["latitude"]: as_index(window.rows), dims["longitude"]: as_index(window.columns)}
    run, member, *order = (dims.get(role, f"new_{role}") for role in ORDER[:-1])
    box = variable.isel(single | cut)
    length = max(1, _steps_a_chunk(window) // (len(levels) if "level" in dims else 1))
    length += -length % _depth(container, field)
    # Chunked before any dimension is added, which would load what xarray has only opened.
    defaults = {run: 1, member: 1, order[0]: length}
    along_steps = {dim: box.chunksizes.get(dim, size) for dim, size in defaults.items() if dim in box.dims}
    box = box.chunk(dict.fromkeys(box.dims, -1) | along_steps)
    sizes = dict.fromkeys((run, member, *order), 1) | {order[0]: count if field.is_timeless else 1} | dict(box.sizes)
    data = box.set_dims(sizes).transpose(run, member, *order).data
    data = data.reshape(count, *data.shape[3:], merge_chunks=False) if dims.keys() & {"run", "member"} else data[0, 0]
    return data.reshape(*data.shape[:3], -1, data.shape[-1]) if "across" in dims else data[:, :, :, :, 0]


def _steps_a_chunk(window: Window) -> int:
    return block_length(window.grid if window.cells_read == window.grid.size else window)


def _depth(container: _Container, field: Cube) -> int:
    variable = container.variables[field.name]
    dim = dict(zip(field.layout.roles, variable.dims, strict=True)).get("time")
    depth = 1 if variable.chunks else variable.encoding.get("preferred_chunks", {}).get(dim, 1)
    return depth if depth * variable.nbytes / max(field.count, 1) < 2**30 else 1


def _as_stored(variable: xr.Variable, quantity: Quantity) -> xr.Variable:
    """Undo what xarray's decoding gets wrong: tags of 0 that it took for missing, and Zarr chunks that were absent."""
    encoding = variable.encoding
    if not quantity.is_physical:
        is_zero = any(np.array_equal(encoding.get(name, 1), 0) for name in ("_FillValue", "missing_value"))
        return variable.fillna(0) if is_zero else variable
    if "preferred_chunks" in encoding and "chunks" in encoding and variable.chunks and variable.dtype.kind == "f":
        return variable.copy(data=variable.data.map_blocks(_unless_constant, meta=variable.data._meta))
    return variable


def _unless_constant(chunk: NDArray[Any]) -> NDArray[Any]:
    is_absent = chunk.size >= FEWEST_IN_A_CHUNK and chunk.flat[0] == chunk.flat[-1] and (chunk == chunk.flat[0]).all()
    return np.full_like(chunk, np.nan) if is_absent else chunk


def _lineage(data: Data, container: _Container, file: str, field: Cube, times: Timeline) -> Lineage:
    if text := _inherited(data, INHERITED):
        return dict(json.loads(text))
    if data.attrs.get(KIND) or {"filled", "domain"} <= set(container.names):
        return dict(data.attrs.get(LINEAGE, {}))
    return {
        trait: values
        for trait, values in field.traits(file, times).items()
        if (trait, values) != (VARIABLE, [_UNNAMED])
    }


class _Container:
    def __init__(self, data: Data) -> None:
        self._attributes = data.attrs
        self._own = str(data.name or _UNNAMED) if isinstance(data, xr.DataArray) else None
        others = data.variables if isinstance(data, xr.Dataset) else data.coords.variables
        self.variables = {str(name): variable for name, variable in others.items()}
        if self._own:
            self.variables[self._own] = data.variable
        self.names = tuple(self.variables)

    def own_name(self, quantity: Quantity) -> str | None:
        """A DataArray is what it is given as, unless its name says that it is something else."""
        others = (name for other in bits_of(KNOWN) if other != quantity for name in other.names)
        if not self._own or (self._own.lower() in others and not quantity.is_any):
            return None
        return self._own

    def __getitem__(self, name: str) -> Variable:
        variable = self.variables[name]
        if variable.dtype.kind == "M" and variable.encoding.get("dtype") == np.float32:
            # Only the file's own numbers show how coarse these stamps are.
            variable = xr.coders.CFDatetimeCoder().encode(variable.to_base_variable()).astype(np.float32)
        attributes = variable.attrs | _unpacked_markers(variable) | {BLANK: variable.encoding.get("add_offset")}
        return Sliceable(variable.dims, variable, attributes)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(self._attributes, wanted)


def _unpacked_markers(variable: xr.Variable) -> Attributes:
    """xarray unpacks the values but not the flags and limits that describe them: unpack those in the same way."""
    packing = {name: variable.encoding[name] for name in ("scale_factor", "add_offset") if name in variable.encoding}
    markers = plain_attributes(variable.attrs, ("flag_values", "valid_range", "valid_min", "valid_max"))
    packed = {
        name: (name + "_axis", values.astype(variable.encoding.get("dtype", values.dtype)), packing)
        for name, values in markers.items()
        if packing and not isinstance(values, str) and values.dtype.kind in "iu"
    }
    return {str(name): one.to_numpy() for name, one in xr.decode_cf(xr.Dataset(packed)).items()} if packed else {}
