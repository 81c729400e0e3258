"""A source in the user's own xarray, lazy or loaded, read as the file that it could have come from."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.choices import DEFAULT_REGION
from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.region import Region, load_region
from ardask.core.timeline import Timeline
from ardask.core.words import counted
from ardask.reading.containers import Attributes, Sliceable, UnreadableError, Variable, plain_attributes
from ardask.reading.contents import Request
from ardask.reading.decoding import Decoder
from ardask.reading.field import Field
from ardask.reading.layout import AbsentError
from ardask.reading.lineage import LINEAGE, VARIABLE, Lineage, lineage_of, with_levels
from ardask.reading.quantities import KNOWN, Quantity
from ardask.reading.recipes import RECIPES, Levels, Recipe, bits_of
from ardask.reading.source import (
    NO_PATH,
    NO_STREAM,
    PROBLEM,
    STAMP,
    Reference,
    Rows,
    Source,
    as_index,
    block_length,
    in_blocks,
    lazy_steps,
    pick,
    taken,
)
from ardask.reading.stamps import axis_stamps, implied_stamps
from ardask.reading.stores import KIND

Data = xr.DataArray | xr.Dataset

REGION, INHERITED = "ardask_region", "ardask_dataset"  # attributes, in JSON, of what ``open_archive`` gives
_UNNAMED = "the array"


class NoTimeError(ArdaskError):
    """The maps are sound, but nothing says when they are."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ArraySource(Source):
    makers: dict[Quantity, "_Maker"]
    raw: dict[Quantity, Any]  # each a dask array of the box, as (time, level, lat, lon, expver)
    times: Timeline
    rows: Rows

    @property
    def timeline(self) -> Timeline:
        return self.times[self.rows]

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, rows=np.atleast_1d(self.rows[rows]))

    def holders(self, row: int) -> list[str]:
        return [self.reference.path]

    def holds(self, quantity: Quantity) -> bool:
        return quantity in self.makers

    def stamps(self) -> NDArray[np.void]:
        return np.full(len(self.rows), np.array((0, NO_PATH, NO_STREAM), STAMP))

    def open(self, blocks: Sequence[Rows], names: Collection[str]) -> xr.Dataset:
        import dask.array as da

        variables: dict[str, Any] = {}
        lengths = tuple(map(len, blocks))
        for quantity, maker in self.makers.items():
            if quantity.key not in names:
                continue
            length = maker.recipe.batch_length(self.grid.shape, maker.levels) if maker.recipe else max(lengths)
            batches = [batch for rows in blocks for batch in in_blocks(self.rows[rows], length)]
            raws, is_first = [taken(self.raw[one], batches) for one in maker.decoders], quantity == self.quantities[0]
            strict, sizes = PROBLEM not in names and (is_first or quantity.is_flag), raws[0].chunks[0]
            meta: NDArray[Any] = np.empty((0,) * 5, object)
            made = da.map_blocks(maker.block, *raws, strict=strict, chunks=(1,) * 5, meta=meta)[:, 0, 0, 0, 0]
            shape = {"chunks": (sizes, *self.grid.shape), "new_axis": [1, 2]}
            maps = made.map_blocks(pick, "maps", meta=np.empty((0, 0, 0), quantity.dtype), **shape)
            variables[quantity.key] = ("time", "lat", "lon"), maps.rechunk({0: lengths})
            if is_first and not strict:
                problems = made.map_blocks(pick, PROBLEM, chunks=(sizes,), meta=np.empty(0, object))
                variables[PROBLEM] = "time", problems.rechunk({0: lengths})
        return lazy_steps(variables, self.timeline[np.concatenate(blocks)])


@dataclass(frozen=True)
class _Maker:
    """From raw blocks to one quantity."""

    quantity: Quantity
    decoders: dict[Quantity, Decoder]
    recipe: Recipe | None
    levels: Levels

    def _make(self, raws: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
        try:
            parts = {
                one: decode.merged(np.array(raw if one.on_levels else raw[:, 0]))
                for (one, decode), raw in zip(self.decoders.items(), raws, strict=True)
            }
        except ArdaskError as error:
            raise ArdaskError(f"{_UNNAMED}: {error}") from None
        return self.recipe.combine(parts, self.levels) if self.recipe else parts[self.quantity]

    def block(self, *raws: NDArray[Any], strict: bool) -> NDArray[np.object_]:
        """One object, which holds the maps and each step's problem."""
        try:
            values, problem = self._make(raws), ""
        except ArdaskError as error:
            if strict:
                raise
            values, problem = np.full(raws[0][:, 0, :, :, 0].shape, np.nan, np.float32), str(error)
        made = {"maps": self.quantity.typed(values), PROBLEM: np.full(len(values), problem, object)}
        return np.full((1,) * 5, made)


def region_of(data: Any) -> Region:
    """The region that ``open_archive`` cut an array for, or else the default."""
    text = _inherited(data, REGION) if isinstance(data, Data) else None
    return Region.from_dict(json.loads(text)) if text else load_region(DEFAULT_REGION)


def _inherited(data: Data, name: str) -> str | None:
    arrays = data.data_vars.values() if isinstance(data, xr.Dataset) else ()
    return next((one.attrs[name] for one in (data, *arrays) if name in one.attrs), None)


def wrap_array(
    data: Data, region: Region, quantities: tuple[Quantity, ...], var: str | None, *, timeless: bool = False
) -> ArraySource:
    """The steps keep their order. If ``timeless``, their times are made up and must not be shown."""
    container, file = _Container(data), data.encoding.get("source")
    name = f"{_UNNAMED} from {public_name(file)}" if file else _UNNAMED
    try:
        if data.attrs.get(KIND) and not data.attrs.get("complete"):
            raise ArdaskError("is of an unfinished store; run the command that made it again")
        request = Request(quantities, var or container.own_name(quantities[0]), region.box)
        fields = request.fields(container)
        first = request.lead(fields) or Field(container, quantities[0], request.var, region.box)
        times = Timeline(np.arange(first.count)) if timeless else _times(container, first, file or "")
        used, levels = request.choose(fields, {one: field.levels for one, field in fields.items() if one.on_levels})
        fields = {one: fields[one] for one in used if first.window.grid.matches(fields[one].window.grid)}
        makers = {one: maker for one in quantities if (maker := _maker(one, fields, levels))}
        if quantities[0] not in makers:
            raise AbsentError(f"has {first.layout.variable}, but not the rest that {quantities[0].title} is made from")
        raw = {one: _box(container, field, first.count, levels) for one, field in fields.items()}
    except (ArdaskError, UnreadableError) as error:
        raise (type(error) if isinstance(error, ArdaskError) else ArdaskError)(f"{name}: {error}") from None
    return ArraySource(
        quantities=quantities,
        var=var,
        region=region,
        reference=Reference(name, first.layout.variable, first.decode.units, first.window),
        lineage=with_levels(_lineage(data, container, file or "", first, times), levels * first.quantity.on_levels),
        inputs=[name],
        recipes=frozenset(one.recipe.name for one in makers.values() if one.recipe),
        makers=makers,
        raw=raw,
        times=times,
        rows=np.arange(first.count),
    )


def _maker(quantity: Quantity, fields: dict[Quantity, Field], levels: Levels) -> _Maker | None:
    if quantity in fields:
        return _Maker(quantity, {quantity: fields[quantity].decode}, None, levels)
    for recipe in RECIPES.get(quantity, ()):
        if set(recipe.needs) <= fields.keys():
            return _Maker(quantity, {one: fields[one].decode for one in recipe.reads if one in fields}, recipe, levels)
    return None


def _times(container: "_Container", field: Field, file: str) -> Timeline:
    if not field.count:
        raise ArdaskError("has no step")
    if (times := axis_stamps(container, field)) is None:
        try:
            # Only a lone map is stamped from its file's name: more might be any selection of the file's steps.
            times = implied_stamps(container, field, file * (field.count == 1))
        except ArdaskError:
            raise NoTimeError("has no usable times; give it a time coordinate of dates") from None
    if len(times) != field.count:
        raise NoTimeError(
            f"has {counted(len(times), 'time')} for {field.count} steps; give it a time coordinate of dates"
        )
    return times


def _box(container: "_Container", field: Field, count: int, levels: Levels) -> Any:
    variable, window = container.variables[field.layout.variable], field.window
    dims = dict(zip(field.layout.roles, variable.dims, strict=True))
    single = {dim: 0 for dim, role in zip(variable.dims, field.layout.roles, strict=True) if role == "single"}
    cut = {dims["latitude"]: as_index(window.rows), dims["longitude"]: as_index(window.columns)}
    cut |= {dims["level"]: field.level_places(levels)} if "level" in dims else {}
    order = [dims.get(role, f"new_{role}") for role in ("time", "level", "latitude", "longitude", "expver")]
    box = variable.isel(single | cut)
    length = max(1, block_length(window.grid) // (len(levels) if "level" in dims else 1))
    # Chunked before any dimension is added, which would load what xarray has only opened.
    box = box.chunk({dim: -1 if dim != order[0] else box.chunksizes.get(dim, length) for dim in box.dims})
    return box.set_dims(dict.fromkeys(order, 1) | {order[0]: count} | dict(box.sizes)).transpose(*order).data


def _lineage(data: Data, container: "_Container", file: str, field: Field, times: Timeline) -> Lineage:
    if text := _inherited(data, INHERITED):
        return dict(json.loads(text))
    if data.attrs.get(KIND) or {"filled", "domain"} <= set(container.names):
        return dict(data.attrs.get(LINEAGE, {}))
    lineage = lineage_of(container, file, field, times)
    return {trait: values for trait, values in lineage.items() if (trait, values) != (VARIABLE, [_UNNAMED])}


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
        return None if not self._own or self._own.lower() in others else self._own

    def __getitem__(self, name: str) -> Variable:
        variable = self.variables[name]
        if variable.dtype.kind == "M" and variable.encoding.get("dtype") == np.float32:
            # Only the file's own numbers show how coarse these stamps are.
            variable = xr.coders.CFDatetimeCoder().encode(variable.to_base_variable()).astype(np.float32)
        attributes = variable.attrs | _unpacked_markers(variable)
        if name in variable.dims and (variable.dtype.kind == "M" or isinstance(variable.to_index(), xr.CFTimeIndex)):
            attributes.setdefault("standard_name", "time")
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
