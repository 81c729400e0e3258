"""A catalogue's objects and axes as GeoJSON."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from ardask.answers.masks import AnyCatalogue, Masks, folder_of
from ardask.answers.outputs import claimed
from ardask.catalogue.objects import MASK
from ardask.catalogue.tables import OBJECTS_TABLE
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.grid import Grid
from ardask.core.series import ISSUED, MEMBER
from ardask.core.types import Rows
from ardask.engine.cluster import Cluster
from ardask.engine.stage import run_blocks
from ardask.kernels import axes
from ardask.kernels.spans import tagged_runs
from ardask.reading.members import require_one_series
from ardask.reading.streams import Stream, each_block, in_blocks, one_a_block
from ardask.showing.lookup import altered, rows_between, rows_of_series

_FILES = ("outlines.geojson", "axes.geojson")
MOST_STEPS = 30_000
_STEPS_A_BLOCK = 64
_GRAIN = 1e-4  # degrees
_WORLD = shapely.box(-180, -90, 180, 90)


def write_outlines(
    catalogue: AnyCatalogue,
    output: PathLike,
    *,
    event: int | None = None,
    track: int | None = None,
    cluster: Cluster | None = None,
    **period: Any,
) -> int:
    """Write outlines.geojson and axes.geojson, as `ardask outlines` does. Returns how many objects they have.

    Args:
        catalogue: A catalogue or its folder.
        output: A folder for the two files.
        event: Only the tracks of this row of events.csv, during it.
        track: Only this track.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **period: `start`, `end` and `every`; and of several series, the `member` and `issued` of one.
    """
    files = claimed(output, _FILES, "a catalogue's outlines")
    cluster = cluster or Cluster.ambient()
    folder = folder_of(catalogue)
    if not (folder and (folder / OBJECTS_TABLE).exists()):
        raise ArdaskError(f"{catalogue}: has no {OBJECTS_TABLE}; `ardask track` makes a catalogue from any tags")
    series = {name: period.pop(name, None) for name in (MEMBER, ISSUED)}
    life = None
    if event is not None or track is not None:
        from ardask.showing.viewing import Viewer
        from ardask.workflows.plot import chosen_life

        life = chosen_life(Viewer(folder), None, event, track)
    masks = Masks.open(catalogue, cluster, **(life.series if life else series))
    require_one_series(masks.tags)
    rows, tracks = masks.timeline.select(**period), None
    if life:
        rows = np.intersect1d(rows, masks.timeline.select(life.start, life.end))
        tracks = [*life.subject.tracks]
    if not 0 < len(rows) <= MOST_STEPS:
        raise ArdaskError(
            f"that is {len(rows):,} steps of {masks.timeline.period}, where 1 to {MOST_STEPS:,} are written; "
            "choose them with --start and --end, --every, --track or --event"
        )
    work = _Tracing(masks.grid, (folder / OBJECTS_TABLE).absolute(), tracks, masks.series)

    def array_of(wave: Sequence[Rows]) -> object:
        times = one_a_block([masks.timeline[own].iso().tolist() for own in wave])
        return each_block(work, masks.stream(wave), times, label="outlines")

    count = 0
    with ExitStack() as stack:
        texts = [stack.enter_context(stack.enter_context(one.writing()).open("w")) for one in files.values()]
        for text in texts:
            text.write('{"type": "FeatureCollection", "features": [')
        for features in run_blocks(array_of, in_blocks(rows, _STEPS_A_BLOCK), cluster, "outlines"):
            for pair in features:
                for text, feature in zip(texts, pair, strict=True):
                    text.write(f",\n{feature}" if count else f"\n{feature}")
                count += 1
        for text in texts:
            text.write("\n]}\n")
    return count


@dataclass(frozen=True)
class _Tracing:
    grid: Grid
    table: Path
    tracks: list[int] | None
    series: dict[str, str]

    def __call__(self, masks: Stream, times: list[str]) -> list[tuple[str, str]]:
        """Each object's two features."""
        lat, lon = (edges.round(4) for edges in self.grid.bounds())
        objects = (
            rows_of_series(self.table, self.series)
            if self.series
            else rows_between(self.table, "time", times[0], times[-1])
        )
        features = []
        for time, spans in zip(times, (one for part in masks for one in part[MASK]), strict=True):
            present = objects[objects["time"] == time]
            runs = tagged_runs(spans, *self.grid.shape)
            if len(present) != spans[:, 2].max(initial=0):
                raise altered(self.table, f"its objects at {time} are not those of the masks")
            rows = np.arange(len(lat) - 1).repeat(np.diff(runs.first))
            boxes = shapely.box(lon[runs.starts], lat[rows], lon[runs.ends], lat[rows + 1])
            lines = axes.lines(runs, len(present), self.grid)[1]
            for number, properties in enumerate(json.loads(present.to_json(orient="records"))):
                if self.tracks is None or properties["track"] in self.tracks:
                    line = shapely.linestrings(np.unwrap(lines[number][0], period=360), lines[number][1])
                    shapes = shapely.union_all(boxes[runs.owners == number]), line
                    outline, axis = (_feature(_cut_at_the_date_line(one), properties) for one in shapes)
                    features.append((outline, axis))
        return features


def _cut_at_the_date_line(shape: shapely.Geometry) -> shapely.Geometry:
    """RFC 7946 asks for the cut. Without it, GIS would draw the shape the long way round the world."""
    west, _, east, _ = shape.bounds
    turns = range(int((west + 180) // 360), int((east + 180) // 360) + 1)
    pieces = [shapely.intersection(translate(shape, -360 * turn), _WORLD, grid_size=_GRAIN) for turn in turns]
    parts = [
        one
        for one in shapely.get_parts(shapely.get_parts(pieces))
        if shapely.get_dimensions(one) == shapely.get_dimensions(shape) and not one.is_empty
    ]
    if isinstance(shape, shapely.LineString):
        return shapely.MultiLineString(parts)
    whole = shapely.orient_polygons(shapely.simplify(shapely.union_all(parts), 0))
    return shapely.MultiPolygon([*shapely.get_parts(whole)])


def _feature(shape: shapely.Geometry, properties: dict[str, Any]) -> str:
    return f'{{"type": "Feature", "properties": {json.dumps(properties)}, "geometry": {shapely.to_geojson(shape)}}}'
