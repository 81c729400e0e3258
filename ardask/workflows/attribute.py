"""The share of rain, or of any other field, that comes with ARs."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ardask.answers.attribution import Attribution, Steps, attribute, steps_of
from ardask.answers.masks import AnyCatalogue, Masks
from ardask.answers.outputs import claimed, maps_dataset, write_maps
from ardask.answers.placing import Placing
from ardask.catalogue.dimensions import Dimensions
from ardask.catalogue.folder import REPORT, read_table
from ardask.catalogue.tables import TRACKS
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, naming_a_full_disk
from ardask.core.region import Overlap, Region
from ardask.core.series import ISSUED, MEMBER
from ardask.core.timeline import format_duration
from ardask.core.types import Floats
from ardask.core.words import counted
from ardask.engine.cluster import Cluster
from ardask.fields.quantities import ANY_FIELD
from ardask.grids.remap import Remap
from ardask.grids.window import Window
from ardask.reading.members import beside
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.tabular.tables import write_csv

_MAPS = "attribution.nc"
_TRACE = 1e-7  # metres in one value. Packing leaves less than that where it is dry


@dataclass(frozen=True, eq=False)
class Attributed:
    """How much of a field comes with ARs.

    Attributes:
        maps: What attribution.nc holds.
        tracks: A row for each track that lay over the field.
        notes: What the command would print.
    """

    maps: xr.Dataset
    tracks: pd.DataFrame
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join(self.notes)


def attribute_field(
    catalogue: AnyCatalogue,
    data: Inputs,
    output: PathLike | None = None,
    *,
    var: str | None = None,
    interval: str | None = None,
    stamped: str | None = None,
    partial: bool = False,
    hold: bool = False,
    wet: float | None = None,
    cluster: Cluster | None = None,
    **period: Any,
) -> Attributed:
    """Find the share of rain, or of any field, that comes with ARs, as `ardask attribute` does.

    Args:
        catalogue: A catalogue or its folder; or any tags, which have no track numbers.
        data: Files or xarray, on any grid. Give a Dataset, so that its time bounds come along.
        output: A folder for attribution.nc, tracks.csv and report.html.
        var: The field's variable. A DataArray needs none.
        interval: The time that a value spans, such as 24h, or `"instant"`, where the data has no bounds.
        stamped: Where its stamp lies in that: start, middle, end, or the time since its start, such as 12h.
        partial: Give an AR only the share of an interval's steps that it tags, and not the whole value.
        hold: Let a mask stand until the next, for data that is finer in time.
        wet: Extremes are the highest 1 % of the values above this, which is by default 0.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **period: The data's `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.
    """
    if not (var or isinstance(data, xr.DataArray)):
        raise ArdaskError("name the field's variable with var")
    files = claimed(output, (_MAPS, TRACKS, REPORT), "part of an attribution")
    cluster = cluster or Cluster.ambient()
    masks = Masks.open(catalogue, cluster, period.get("member"), period.get("issued"))
    (south, north), (west, east) = (axis[[0, -1]].tolist() for axis in (masks.grid.lat, masks.grid.lon))
    area = Region("the catalogue's area", Overlap(south, north, west, west + 360 if masks.grid.periodic else east))
    source = open_source(data, area, cluster.map, (ANY_FIELD,), var=var, several=True, **period).whole()
    source = beside(source, masks.tags)
    if source.timeline.series is not None and masks.timeline.series is not None:
        shared = np.flatnonzero(np.isin(source.timeline.series, masks.timeline.series))
        if not len(shared):
            raise ArdaskError(f"{source.reference.path}: has none of the members or forecasts of {masks.name}")
        source = source[shared]
    placing = Placing.of(source, interval, stamped)
    steps = steps_of(placing, source.timeline, masks, hold)
    rows = np.flatnonzero(steps.is_whole & (steps.weights > 0))
    if not len(rows) or source.timeline.calendar != masks.timeline.calendar:
        own, others = (f"{one.period}, {one.calendar}" for one in (source.timeline, masks.timeline))
        raise ArdaskError(f"no value of {source.reference.path} ({own}) has all its steps in {masks.name} ({others})")
    if wet is None:
        wet = _TRACE / placing.depth.metres / placing.factor if placing.depth else 0
    folder = None if output is None else Path(output)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".work-", dir=folder) as work, naming_a_full_disk(Path(work)):
        found = attribute(source[rows], masks, steps.only(rows), placing.is_total, partial, wet, Path(work), cluster)
    maps = _maps(found, placing, source)
    if not np.isfinite(maps["mean"][0]).any():
        raise ArdaskError(f"no cell of {source.reference.path} has both a value and a known tag; check their areas")
    notes = _notes(source, masks, placing, steps, found)
    dataset = maps_dataset(maps, _window_of(source), "A field's share with atmospheric rivers", notes)
    if len(found.by_member):
        dataset["member_share"] = _member_shares(found, source[rows])
    result = Attributed(dataset, _with_series(_tracks(found, placing), masks), notes)
    if files:
        from ardask.answers.reports import write_attribution_report

        with ExitStack() as stack:
            scratch = {name: stack.enter_context(file.writing()) for name, file in files.items()}
            write_maps(result.maps, scratch[_MAPS])
            write_csv(result.tracks, scratch[TRACKS])
            drawn = {
                name: (_on_grid(values, source), meaning, units) for name, (values, meaning, units) in maps.items()
            }
            write_attribution_report(scratch[REPORT], notes, drawn, source.grid, result.tracks)
    return result


def _window_of(source: Source) -> Window:
    """A field that had to be remapped keeps its sums on the working grid."""
    window = source.reference.window
    return window.regular if isinstance(window, Remap) else window


def _on_grid(values: Floats, source: Source) -> Floats:
    maps = source.reference.window.on_grid(values.astype(np.float32).reshape(-1, *values.shape[-2:]))
    return maps if values.ndim == 3 else maps[0]


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)


def _is_signed(found: Attribution) -> bool:
    """Whether the field goes further below 0 than regridding or packing would leave it."""
    return bool(found.lowest < -0.01 * np.nanmax(found.extremes[0], initial=0))


def _maps(found: Attribution, placing: Placing, source: Source) -> dict[str, tuple[Floats, str, str]]:
    """The maps by name, each with its meaning and its units."""
    total, ar_total, time, ar_time, wet = found.sums.sum(axis=0)
    seasons, ar_seasons, season_times = found.sums[:, :3].swapaxes(0, 1)
    units = placing.units or "1"
    amount = placing.depth.name if placing.depth else units
    least, extreme, ar_extreme, extreme_count = found.extremes
    name = source.reference.variable
    known = np.where(time > 0, placing.factor, np.nan)
    by_season = np.where(season_times > 0, placing.factor, np.nan)
    unsigned = np.nan if _is_signed(found) else 1
    return {
        "share": (unsigned * _ratio(ar_total, total), f"share of {name} that comes with ARs", "1"),
        "seasonal_share": (unsigned * _ratio(ar_seasons, seasons), "that share in each season", "1"),
        "extreme_share": (
            _ratio(ar_extreme, extreme),
            "that share of the sum of the highest 1 % of the wet values",
            "1",
        ),
        "extreme_count_share": (extreme_count, "share of those values that come with ARs, by number", "1"),
        "extreme_threshold": (least, "least of those values", units),
        "total": (known * total, f"sum of {name} where its tag is known", amount),
        "ar_total": (known * ar_total, "that sum with ARs", amount),
        "seasonal_total": (by_season * seasons, "that sum in each season", amount),
        "seasonal_ar_total": (by_season * ar_seasons, "that sum with ARs in each season", amount),
        "mean": (_ratio(total, time), f"mean of {name} where its tag is known", units),
        "ar_mean": (_ratio(ar_total, ar_time), "that mean with ARs", units),
        "other_mean": (_ratio(total - ar_total, (time - ar_time).round(4)), "that mean without ARs", units),
        "ar_frequency": (_ratio(ar_time, time), "share of the values that come with ARs, by time", "1"),
        "known_steps": (time, "values whose tag is known", "1"),
        "wet_steps": (wet, "wet values among those", "1"),
    }


def _member_shares(found: Attribution, source: Source) -> xr.DataArray:
    shares = _ratio(found.by_member[:, 1], found.by_member[:, 0]) * (np.nan if _is_signed(found) else 1)
    placed = np.array([_window_of(source).placed(one.astype(np.float32), np.nan) for one in shares])
    labels = Dimensions.of(source.timeline, source.timeline).axes[MEMBER]
    return xr.DataArray(
        placed,
        {MEMBER: labels},
        (MEMBER, *_window_of(source).dims),
        attrs={"long_name": "each member's share", "units": "1"},
    )


def _with_series(tracks: pd.DataFrame, masks: Masks) -> pd.DataFrame:
    if not (masks.folder and masks.all_steps and masks.all_steps.series is not None):
        return tracks
    return tracks.merge(
        read_table(masks.folder / TRACKS, masks.all_steps.calendar).filter(["track", MEMBER, ISSUED]), on="track"
    )


def _tracks(found: Attribution, placing: Placing) -> pd.DataFrame:
    tracks = found.tracks[np.isfinite(found.tracks["peak"])]
    table = pd.DataFrame(
        {
            "track": tracks.index,
            "total": (placing.factor * tracks["total"]).astype("f4"),
            "peak": tracks["peak"].astype("f4"),
        }
    )
    if placing.depth and (placing.is_total or placing.depth.seconds):
        table["volume_km3"] = table["total"] * np.float32(placing.depth.metres / 1000)
    return table.reset_index(drop=True)


def _notes(source: Source, masks: Masks, placing: Placing, steps: Steps, found: Attribution) -> list[str]:
    name = source.reference.variable
    rows = np.flatnonzero(steps.is_whole)
    left_out = np.count_nonzero(~steps.is_whole[rows[0] : rows[-1]])
    total, ar_total = (found.sums[:, :2] * source.reference.window.areas()).sum(axis=(0, 2, 3))
    has_gaps = not source.timeline.is_several and (
        placing.starts[rows[-1]] - placing.starts[rows[0]] + placing.usual
        > 1.01 * placing.usual * placing.weights[rows[0] : rows[-1] + 1].sum()
    )
    notes = [
        f"{name} of {', '.join(source.inputs)}, {placing}, beside the ARs of {masks.name}.",
        f"{counted(len(rows), 'value')} of {len(source):,} in time, {source.timeline[rows].period}.",
    ]
    if total > 0 and not _is_signed(found):
        notes.append(f"Over all its area, {ar_total / total:.1%} of {name} comes with ARs.")
    if left_out:
        notes.append(f"Left out of every sum, for want of steps of the catalogue: {counted(left_out, 'value')}.")
    if left_out and placing.usual < masks.cadence:
        notes.append(f"Those steps are {format_duration(masks.cadence)} apart; --hold lets each stand until the next.")
    if has_gaps:
        notes.append("The values do not span all of that period, so the totals are of a part of it.")
    if source.timeline.is_several:
        notes.append("The totals are summed over all the members and forecasts.")
    if _is_signed(found):
        notes.append(f"{name} has negative values, so it has no shares; compare ar_mean with other_mean.")
    if not masks.has_tracks:
        notes.append("The tags have no track numbers; `ardask track` gives them.")
    return [*notes, *source.notes]
