"""A catalogue's own files, or anyone's tags, as what a map shows of them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ardask.catalogue.folder import EVENTS
from ardask.catalogue.masks import TAG_FILES, mask_files
from ardask.catalogue.shore import Shore
from ardask.catalogue.stored_masks import rows_among, stored_spans
from ardask.catalogue.tables import LANDFALLS, OBJECTS_TABLE, TRACKS
from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid, unit_vectors
from ardask.core.region import WHOLE_INPUT, Box, Region
from ardask.core.series import ISSUED
from ardask.core.timeline import Timeline, common_steps
from ardask.core.types import Floats, Maps
from ardask.engine.chunks import RaggedArray
from ardask.engine.cluster import Cluster
from ardask.engine.store import labelled_timeline
from ardask.fields.quantities import CATALOGUE, COVERAGE, TAGS
from ardask.figures.rivers import Frame, Rivers, Subject
from ardask.figures.views import box_holding, box_of
from ardask.formats.stores import CATALOGUE_STORE, read_attributes
from ardask.kernels import axes
from ardask.kernels.runs import components, numbered
from ardask.kernels.spans import painted
from ardask.reading.coverage import covered_tags
from ardask.reading.members import among_several, require_one_series
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.reading.streams import in_blocks, picked
from ardask.showing.lookup import altered, rows_between, rows_of_series, series_of

_SAME_PLACE = np.radians(0.1)
_STEPS_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Life:
    """The life of a track or an event."""

    subject: Subject
    start: str
    end: str
    peak: str
    landfall: Floats = field(default_factory=lambda: np.empty((2, 0)))  # an event's, as in a Frame
    series: Mapping[str, str] = field(default_factory=dict)  # its member and issue


@dataclass(frozen=True)
class Viewer:
    folder: Path | None  # with our tables
    tags: Inputs | None = None  # in place of the folder's masks
    schemes: Mapping[str, Viewer] = field(default_factory=dict)  # whose consensus it is, and which are drawn too
    series: Mapping[str, Any] = field(default_factory=dict)  # the member and issue that are drawn

    def objects(self, start: str, end: str) -> pd.DataFrame:
        assert self.folder
        if not self.series:
            return rows_between(self.folder / OBJECTS_TABLE, "time", start, end)
        return self._objects[self._objects["time"].between(start, end)]

    @cached_property
    def _objects(self) -> pd.DataFrame:
        assert self.folder
        return rows_of_series(self.folder / OBJECTS_TABLE, self.series)

    def narrowed(self, series: Mapping[str, str]) -> Viewer:
        return replace(self, series=series, schemes={name: one.narrowed(series) for name, one in self.schemes.items()})

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """What the catalogue was made with."""
        return read_attributes(self.folder / CATALOGUE_STORE).get("parameters", {}) if self.folder else {}

    @property
    def region(self) -> Region | None:
        """The region of the model that made the catalogue."""
        return Region.from_dict(self.parameters["region"]) if "model" in self.parameters else None

    def _table(self, name: str, option: str) -> Path:
        if not (self.folder and (self.folder / name).exists()):
            remedy = "run `ardask detect` with a --region" if name == EVENTS else "`ardask track` makes one from masks"
            raise ArdaskError(f"{option} needs a --catalogue with {name}; {remedy}")
        return self.folder / name

    def track(self, number: int) -> Life:
        """A track's peak is the step of its strongest object, or with no strengths of its largest."""
        path = self._table(TRACKS, "--track")
        if not len(rows := rows_between(path, "track", number, number)):
            raise ArdaskError(f"{path}: has no track {number}")
        start, end = rows.iloc[0][["start", "end"]]
        objects = self.narrowed(series := series_of(rows.iloc[0])).objects(start, end)
        if not len(objects := objects[objects["track"] == number]):
            raise altered(path.with_name(OBJECTS_TABLE), f"track {number} is not in it")
        order = [name for name in ("peak_ivt", "peak_iwv", "area_km2") if name in objects]
        peak = objects.sort_values(order, ascending=False, kind="stable")["time"].iloc[0]
        # A catalogue of format 2 has only the centroids.
        path = objects[["path_lon", "path_lat"] if "path_lon" in objects else ["lon", "lat"]]
        return Life(Subject(f"track {number}", [number], path.to_numpy().T), start, end, peak, series=series)

    def event(self, number: int) -> Life:
        events = pd.read_csv(path := self._table(EVENTS, "--event"), dtype={"tracks": str, "member": str})
        # Until a catalogue of format 1 is extended, its events have no numbers.
        events.index = events["event"] if "event" in events else events.index + 1
        if number not in events.index:
            raise ArdaskError(f"{path}: has no event {number}; it has {len(events):,}, numbered from 1")
        event = events.loc[number].dropna()
        subject = Subject(f"event {number}", [int(one) for one in event.get("tracks", "").split()])
        landfall = event.filter(["landfall_lon", "landfall_lat"]).to_numpy(float).reshape(2, -1)
        return Life(subject, event["start"], event["end"], event["peak_time"], landfall, series_of(event))

    def masks(self, start: Any, end: Any) -> Source | None:
        """The masks of at least this period; None if there are none at all."""
        tags = self.tags
        if self.folder:
            if not (files := mask_files(self.folder, TAG_FILES)):
                return None
            first, last = str(start or "0000")[:4], str(end or "9999")[:4]
            tags = [one for one in files if first <= one.stem.rpartition(".")[2] <= last]
            tags = files if ISSUED in self.series or not tags else tags
        if tags is None:
            return None
        masks = open_source(tags, WHOLE_INPUT, Cluster.ambient().map, CATALOGUE, several=True).whole()
        return require_one_series(among_several(masks, **self.series))


@dataclass(frozen=True)
class Showing:
    """A field and masks with the same steps. It has at least one of the two."""

    field: Source | None
    masks: Source | None
    viewer: Viewer
    life: Life | None
    schemes: Mapping[str, Source] = dataclasses.field(default_factory=dict)  # their masks, with at least these steps

    @property
    def timeline(self) -> Timeline:
        return next(one.timeline for one in (self.masks, self.field) if one is not None)

    @cached_property
    def _shore(self) -> NDArray[np.intp]:
        assert self.masks
        return Shore.of(self.masks.grid).cells

    def __getitem__(self, rows: Any) -> Showing:
        return replace(self, field=self.field and self.field[rows], masks=self.masks and self.masks[rows])

    def frames(self) -> Iterator[Frame]:
        for rows in in_blocks(len(self.timeline), _STEPS_AT_ONCE):
            part = self[rows]
            fields = part.field.load() if part.field else {}
            each = _rivers(self._tags(part.masks), part.masks.grid) if part.masks else None
            tagged = {name: _tagged_at(part.timeline, name, masks) for name, masks in self.schemes.items()}
            for step, time in enumerate(part.timeline.iso().tolist()):
                grid = part.field.grid if part.field else None
                frame = Frame(time, grid, picked(fields, step), schemes=picked(tagged, step))
                yield self._with_rivers(frame, *(next(each) if each else (None, None)))

    @cached_property
    def _stored(self) -> tuple[RaggedArray, Timeline] | None:
        """Masks on a model's own cells have blurred rims when they are remapped again, so the store's are drawn."""
        folder, masks = self.viewer.folder, self.masks
        held = labelled_timeline(folder / CATALOGUE_STORE) if folder and masks and masks.grid.own_cells else None
        spans = stored_spans(folder, masks, held) if folder and masks and held else None
        return (spans, held) if spans and held else None

    def _tags(self, masks: Source) -> Maps:
        fields = masks.load()
        if self._stored:
            each = self._stored[0][rows_among(masks, self._stored[1])]
            signs = np.array([painted(one, np.sign(one[:, 2]), masks.grid.shape) for one in each], np.float32)
            fields[TAGS.key] = np.where(signs < 0, np.float32(np.nan), signs)
        return covered_tags(fields[TAGS.key], fields.get(COVERAGE.key))

    def _with_rivers(self, frame: Frame, rivers: Rivers | None, centroids: Any) -> Frame:
        folder = self.viewer.folder
        if not (rivers and folder and (folder / OBJECTS_TABLE).exists()) or (
            rivers.grid.own_cells and not self._stored
        ):
            return replace(frame, rivers=rivers, landfalls=self.life.landfall if self.life else frame.landfalls)
        tracks = _track_numbers(
            folder / OBJECTS_TABLE, self.viewer.objects(frame.time, frame.time), frame.time, centroids
        )
        return with_rivers(frame, replace(rivers, tracks=tracks), folder, self._shore)


def _tagged_at(timeline: Timeline, name: str, masks: Source) -> NDArray[np.bool_]:
    if ((places := common_steps(timeline, masks.timeline)) < 0).any():
        raise ArdaskError(f"{name} has no mask at {timeline[places.argmin()].iso()[0]}; run `ardask detect` again")
    return masks[places].load()[TAGS.key] > 0


def with_rivers(frame: Frame, rivers: Rivers, folder: Path, shore: NDArray[np.intp]) -> Frame:
    """The frame with these rivers, and with the landfalls of their tracks that are under way."""
    tracks = [] if rivers.tracks is None else rivers.tracks.tolist()
    rows = rows_between(folder / LANDFALLS, "track", min(tracks, default=0), max(tracks, default=0))
    rows = rows[(rows["start"] <= frame.time) & (rows["end"] >= frame.time) & rows["track"].isin(tracks)]
    return replace(frame, rivers=rivers, landfalls=_ashore(rivers, shore, rows))


def _ashore(rivers: Rivers, shore: NDArray[np.intp], landfalls: pd.DataFrame) -> Floats:
    """The table has a landfall's place at its peak. At another step, the nearest shore that the track covers."""
    assert rivers.tracks is not None
    grid, places = rivers.grid, np.array(landfalls[["lon", "lat"]], float).T
    tracks, owners = landfalls["track"].to_numpy(), np.append(0, rivers.tracks)[rivers.numbers.ravel()]
    for row in np.flatnonzero(owners[grid.cells_at(*places[::-1])] != tracks):
        cells = shore[owners[shore] == tracks[row]]
        lats, lons = grid.centres(cells if len(cells) else np.flatnonzero(owners == tracks[row]))
        nearest = (unit_vectors(lats, lons) @ unit_vectors(*places[::-1, [row]])[0]).argmax()
        places[:, row] = lons[nearest], lats[nearest]
    return places


def _rivers(maps: Maps, grid: Grid) -> Iterator[tuple[Rivers, Floats]]:
    """Each step's rivers, with their centroids' latitudes and longitudes."""
    for tags in maps:
        runs, count = components(tags == 1, True, bool(grid.periodic))
        measures, lines = axes.lines(runs, count, grid)
        yield Rivers(grid, numbered(runs, count, grid.shape), np.isnan(tags), lines, None), measures[:, :2]


def _track_numbers(path: Path, objects: pd.DataFrame, time: str, centroids: Floats) -> NDArray[np.int64]:
    """Each object is known in the table by where it lies."""
    distances, nearest = KDTree(unit_vectors(*objects[["lat", "lon"]].to_numpy(float).T)).query(
        unit_vectors(*centroids.T)
    )
    if len(objects) != len(centroids) or (distances > _SAME_PLACE).any():
        raise altered(path, f"its objects at {time} are not those of the masks")
    return objects["track"].to_numpy(np.int64)[nearest]


def box_for(frames: Sequence[Frame], subject: Subject) -> Box:
    """The box to draw: a regional catalogue's own area; else that of the subject; else all that there is."""
    grid = frames[0].grids[-1]
    judged = [~one.rivers.unjudged for one in frames if one.rivers]
    whole = box_of(grid, np.logical_or.reduce(judged) if judged and grid.periodic else None)
    if whole.east - whole.west < 150:
        return whole
    places = [subject.path]
    for frame in frames:
        if not frame.rivers:
            places.append(frame.landfalls)
        elif subject.tracks:
            rows, columns = frame.rivers.cells_of(subject.tracks).nonzero()
            places.append(np.array([grid.lon[columns], grid.lat[rows]]))
    lon, lat = np.hstack(places)
    return box_holding(lat, lon) if len(lat) else whole
