"""Each site's series of IVT and of AR cover, and its spells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array

from ardask.answers.masks import Masks
from ardask.catalogue.objects import MASK
from ardask.catalogue.tables import Clock, rounded
from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.shapes import shares_of
from ardask.core.timeline import HOUR, Timeline, common_steps
from ardask.core.types import Bools, Floats, Rows
from ardask.detectors.cadence import own_cadence
from ardask.engine.cluster import Cluster
from ardask.engine.stage import run_blocks
from ardask.fields.quantities import FLUX
from ardask.kernels.flow import headings
from ardask.kernels.scale import IVT_A_RANK, rank_of
from ardask.kernels.spans import values_at
from ardask.reading.source import Source, block_length
from ardask.reading.streams import Stream, each_block, one_a_block, step_count
from ardask.tabular.tables import as_text

SERIES_COLUMNS = ["site", "time", "ar_share", "ivt", "direction_deg"]
_CALM, _SPELL, _UNKNOWN = range(3)
_ROWS_A_BLOCK = 300_000
_HIGHEST_RANK = 5
# How two pieces of one spell add up.
_JOINING = {"site": "first", "kind": "first", "first": "min", "last": "max", "peak": "max", "ar": "max", "open": "max"}
_JOINING |= dict.fromkeys(("total", "east", "north"), "sum")


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of one grid's cells in each site's mean."""

    cells: Rows  # ascending
    matrix: csr_array  # (site, one of those cells)

    @classmethod
    def of(cls, places: Mapping[str, shapely.Geometry], grid: Grid, whose: str, covered: Bools | None = None) -> Self:
        found = []
        for name, shape in places.items():
            shares = shares_of(shape, grid)
            if shares is None or (covered is not None and not covered.ravel()[shares[0]].all()):
                west, south, east, north = shape.bounds
                raise ArdaskError(
                    f"the site {name!r}, at latitude {(south + north) / 2:.4g} and longitude {(west + east) / 2:.4g}, "
                    f"is not all within what {whose} covers, on {grid}; check its coordinates, or leave it out"
                )
            found.append(shares)
        cells, columns = np.unique(np.concatenate([site_cells for site_cells, _ in found]), return_inverse=True)
        sites = np.arange(len(found)).repeat([len(site_cells) for site_cells, _ in found])
        return cls(cells, csr_array((np.concatenate([weights for _, weights in found]), (sites, columns))))

    def means(self, values: Floats) -> Floats:
        """Average (step, one of the cells) to (step, site). A site with a missing cell is missing."""
        return (self.matrix @ values.T.astype(np.float64)).T


class _Steps(NamedTuple):
    """The data's steps in one block."""

    rows: Rows
    stamps: Any
    series: Mapping[str, Any]  # the columns that name them
    follows: Bools  # whether each comes right after the one before
    mask_rows: Rows  # or -1
    is_unjudged: Bools  # whether it lies in a gap of the catalogue, and not merely between two of its steps


class Part(NamedTuple):
    rows: Rows
    text: str  # its lines of the series
    ivt: Floats  # (step, site)
    shares: Floats
    pieces: pd.DataFrame  # unbroken runs of one kind at one site, within these steps
    objects: Rows  # columns of: a piece, a row of the masks, an object over that site then, and its step's count


@dataclass(frozen=True, eq=False)
class _Measuring:
    names: Sequence[str]
    of_data: Weights
    of_masks: Weights

    def __call__(self, data: Stream, masks: Stream, steps: _Steps) -> Part:
        means = [self._means(fields) for fields in data]
        ivt, east, north = np.concatenate(means, axis=1)
        shares, objects = self._cover(masks, steps.mask_rows)
        count = len(steps.rows)
        series = {
            "site": np.tile(np.array(self.names, object), count),
            "time": steps.stamps.repeat(len(self.names)),
            "ar_share": shares.ravel().round(5),
            "ivt": ivt.ravel().round(3),
            "direction_deg": headings(east, north).ravel().round(1) % 360,
            **{name: own.repeat(len(self.names)) for name, own in steps.series.items()},
        }
        text = pd.DataFrame(series).to_csv(index=False, header=False, lineterminator="\n")
        is_open = np.where(steps.mask_rows[:, None] >= 0, np.isnan(shares), steps.is_unjudged[:, None])
        is_ar = np.zeros(shares.shape, bool)
        is_ar[objects[0], objects[1]] = True
        pieces, piece_of = _pieces(steps, ivt, {"east": east, "north": north, "ar": is_ar, "open": is_open})
        piece = piece_of[objects[1] * count + objects[0]]
        objects = np.array([piece, steps.mask_rows[objects[0]], *objects[2:]])[:, piece >= 0]
        return Part(steps.rows, text, ivt.astype(np.float32), shares.astype(np.float32), pieces, objects)

    def _means(self, fields: Mapping[str, Any]) -> Floats:
        count, cells = step_count(fields), self.of_data.cells
        blank = np.full((count, len(cells)), np.nan)
        at_cells = (fields[one.key].reshape(count, -1)[:, cells] if one.key in fields else blank for one in FLUX)
        return np.array([*map(self.of_data.means, at_cells)])

    def _cover(self, masks: Stream, rows: Rows) -> tuple[Floats, Rows]:
        """The share of each site at each step; and columns of a step, a site, an object and the step's count."""
        weights = self.of_masks
        sites, columns = weights.matrix.tocoo().coords
        shares = np.full((len(rows), len(self.names)), np.nan)
        found = [np.zeros((4, 0), np.intp)]
        for step, spans in zip(np.flatnonzero(rows >= 0), (one for part in masks for one in part[MASK]), strict=False):
            owners = values_at(spans, weights.cells)
            shares[step] = weights.matrix @ np.where(owners < 0, np.nan, owners > 0)
            tagged = np.flatnonzero(owners[columns] > 0)
            if len(tagged):
                site, number = np.divmod(
                    np.unique(sites[tagged].astype(np.intp) << 32 | owners[columns[tagged]]), 2**32
                )
                found.append(np.array(np.broadcast_arrays(step, site, number, spans[:, 2].max())))
        return shares, np.concatenate(found, axis=1)


def _pieces(steps: _Steps, ivt: Floats, others: Mapping[str, Any]) -> tuple[pd.DataFrame, Rows]:
    """The pieces; and the piece of each value, site by site, or -1 where it is calm."""
    count, values = len(ivt), ivt.T.ravel()
    kinds = np.where(np.isnan(values), _UNKNOWN, np.where(values >= IVT_A_RANK - 1e-9, _SPELL, _CALM))
    begins = (np.diff(kinds, prepend=-1) != 0) | np.tile(~steps.follows | (np.arange(count) == 0), ivt.shape[1])
    not_calm = np.flatnonzero(kinds != _CALM)
    piece_of = np.where(kinds != _CALM, np.cumsum(begins & (kinds != _CALM)) - 1, -1)
    rows = steps.rows[not_calm % count]
    columns = {"site": not_calm // count, "kind": kinds[not_calm], "first": rows, "last": rows, "peak_row": rows}
    columns |= {"peak": np.nan_to_num(values[not_calm]), "total": values[not_calm]}
    columns |= {name: one.T.ravel()[not_calm] for name, one in others.items()}
    return _joined(pd.DataFrame(columns), piece_of[not_calm]), piece_of


def _joined(pieces: pd.DataFrame, groups: Rows) -> pd.DataFrame:
    grouped = pieces.groupby(groups)
    return grouped.agg(_JOINING).assign(peak_row=pieces["peak_row"].loc[grouped["peak"].idxmax()].to_numpy())


class Series:
    """The data's steps, with the catalogue's masks where it has them."""

    def __init__(self, places: Mapping[str, shapely.Geometry], data: Source, masks: Masks) -> None:
        self.names, self.data, self.masks = [*places], data, masks
        timeline: Timeline = data.timeline
        self.clock = Clock(timeline, timeline.iso().astype(object), own_cadence(timeline))
        self.mask_rows = common_steps(timeline, masks.timeline)
        self._work = _Measuring(
            [*map(as_text, places)],
            Weights.of(places, data.grid, "the data", data.grid.covered),
            Weights.of(places, masks.grid, "the catalogue", masks.coverage),
        )
        self._follows = np.append(False, (timeline.missing_between(self.clock.cadence) == 0) & timeline.goes_on)
        self._pieces: list[pd.DataFrame] = []
        self._pairs = [np.zeros(0, np.intp)]  # of a piece and a track over it, in one number

    def parts(self, cluster: Cluster) -> Iterator[Part]:
        """Yield each block's part, in time order. Call ``spells`` only after the last."""
        times, judged = self.clock.timeline.in_turn(self.masks.timeline), self.masks.timeline.in_turn()
        is_unjudged = times - judged[(np.searchsorted(judged, times, "right") - 1).clip(0)] >= self.masks.cadence

        def array_of(wave: Sequence[Rows]) -> object:
            steps = [
                _Steps(
                    rows,
                    self.clock.stamps[rows],
                    self.clock.series(rows),
                    self._follows[rows],
                    self.mask_rows[rows],
                    is_unjudged[rows],
                )
                for rows in wave
            ]
            masks = self.masks.stream([one.mask_rows[one.mask_rows >= 0] for one in steps])
            data = self.data.stream(wave, [one.key for one in FLUX])
            return each_block(self._work, data, masks, one_a_block(steps), label="sites")

        blocks = self.data.blocks(min(block_length(self.data.grid), 512, 1 + _ROWS_A_BLOCK // len(self.names)))
        count = 0
        for part in run_blocks(array_of, blocks, cluster, "sites"):
            if self.masks.has_tracks:
                self._pairs.append(np.unique((part.objects[0] + count) << 32 | self.masks.tracks_of(*part.objects[1:])))
            self._pieces.append(part.pieces)
            count += len(part.pieces)
            yield part

    def _runs(self) -> pd.DataFrame:
        """The pieces joined, with their ``tracks``."""
        pieces = pd.concat(self._pieces, ignore_index=True).sort_values(["site", "first"])
        self._pieces.clear()
        groups = (~(self._touch(pieces) & (pieces["kind"].diff() == 0))).cumsum() - 1
        places, numbers = np.divmod(np.concatenate(self._pairs), 2**32)
        pairs = np.unique(groups.sort_index().to_numpy()[places] << 32 | numbers)
        runs = _joined(pieces, groups.to_numpy())
        tracks = [""] * len(runs)
        for run, own in groupby(map(int, pairs), lambda pair: pair >> 32):
            tracks[run] = " ".join(str(pair % 2**32) for pair in own)
        return runs.assign(tracks=np.array(tracks, object))

    def spells(self) -> pd.DataFrame:
        runs = self._runs()
        first, last = runs["first"].to_numpy(np.intp), runs["last"].to_numpy(np.intp)
        follows = np.append(self._follows, False)
        # Only missing IVT can touch a spell.
        touches = self._touch(runs).to_numpy()
        meets_unknown = touches | np.roll(touches, -1)
        is_gap = ~follows & np.pad(self.clock.timeline.goes_on, 1)
        meets_gap = is_gap[first] | is_gap[last + 1]
        span = self.clock.spans(first, last)
        ranks = np.vectorize(rank_of, [float])(runs["peak"] + 1e-9, span["duration_hours"] * HOUR)
        spells = {
            "site": np.array(self.names, object)[runs["site"].to_numpy(np.intp)],
            **span,
            "peak_time": self.clock.stamps[runs["peak_row"].to_numpy(np.intp)],
            "peak_ivt": runs["peak"].to_numpy(),
            "total_transport": runs["total"].to_numpy() * self.clock.cadence,
            "direction_deg": headings(runs["east"].to_numpy(), runs["north"].to_numpy()),
            "ar_scale": pd.array(
                np.where((meets_unknown | meets_gap) & (ranks < _HIGHEST_RANK), np.nan, ranks), "Int8"
            ),
            "ar": pd.array(np.where(runs["open"] & ~runs["ar"], np.nan, runs["ar"].to_numpy(float)), "Int8"),
            "tracks": runs["tracks"].to_numpy(),
            "cut_short": (meets_unknown | ~follows[first] | ~follows[last + 1]).astype(int),
            **self.clock.series(first),
        }
        return rounded(pd.DataFrame(spells)[runs["kind"].to_numpy() == _SPELL]).reset_index(drop=True)

    def _touch(self, runs: pd.DataFrame) -> pd.Series:
        """Whether each run goes on from the one before."""
        is_next = (runs["site"].diff() == 0) & (runs["first"] == runs["last"].shift() + 1)
        return is_next & self._follows[runs["first"].to_numpy(np.intp)]
