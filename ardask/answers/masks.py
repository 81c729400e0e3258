"""A finished catalogue, or anyone's tags, as each step's spans; and the tracks of its objects."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ardask.catalogue.folder import Catalogue, Catalogues
from ardask.catalogue.masks import TAG_FILES, mask_files
from ardask.catalogue.objects import MASK
from ardask.catalogue.stored_masks import rows_among, stored_spans
from ardask.catalogue.tables import OBJECTS_TABLE
from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Region
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Numbers, Rows
from ardask.detectors.cadence import own_cadence
from ardask.engine.chunks import RaggedArray
from ardask.engine.cluster import Cluster
from ardask.engine.covering import open_tags, reach
from ardask.engine.stage import ragged
from ardask.engine.store import Stored, labelled_timeline
from ardask.fields.quantities import COVERAGE, TAGS
from ardask.formats.stores import CATALOGUE_STORE, STEPS_TABLE, read_attributes
from ardask.kernels.shares import MISSING
from ardask.kernels.spans import numbered_spans
from ardask.reading.coverage import covered_tags
from ardask.reading.members import among_several
from ardask.reading.opening import Inputs
from ardask.reading.source import Source
from ardask.reading.streams import Arrays, Stream, each_block, one_a_block
from ardask.showing.lookup import altered

type AnyCatalogue = Catalogue | Catalogues | Inputs
_ROWS_AT_ONCE = 200_000


def folder_of(catalogue: AnyCatalogue) -> Path | None:
    """The folder of one of our catalogues, which must be finished; or None for any other input."""
    given = catalogue[0] if isinstance(catalogue, list | tuple) and len(catalogue) == 1 else catalogue
    given = given.folder if isinstance(given, Catalogue | Catalogues) else given
    if not isinstance(given, str | os.PathLike):
        return None
    folder = Path(given).expanduser()
    if not (folder / CATALOGUE_STORE).exists():
        return None
    if not (folder / STEPS_TABLE).exists():
        raise ArdaskError(f"{folder}: is an unfinished catalogue; run the command that made it again")
    return folder


@dataclass(frozen=True, eq=False)
class Masks:
    tags: Source
    coverage: Bools
    folder: Path | None
    all_steps: Timeline | None  # all the steps of that catalogue

    @classmethod
    def open(cls, catalogue: AnyCatalogue, cluster: Cluster, member: Any = None, issued: Any = None) -> Self:
        given: Any = catalogue.folder if isinstance(catalogue, Catalogue | Catalogues) else catalogue
        region = WHOLE_INPUT
        if folder := folder_of(catalogue):
            if not (given := mask_files(folder, TAG_FILES)):
                raise ArdaskError(f"{folder}: has no masks; make a catalogue with a scheme, or a model that gives them")
            # Objects are numbered in the order of the box that they were found in.
            made = read_attributes(folder / CATALOGUE_STORE)["parameters"]
            region = Region.from_dict(made["region"]) if "model" in made else region
        tags = open_tags(given, region, cluster, several=True).whole()
        all_steps = labelled_timeline(folder / CATALOGUE_STORE) if folder else None
        if all_steps and all_steps.is_several:
            # The files also have room for the steps that a member lacks.
            tags = tags[np.flatnonzero(np.isin(tags.timeline.keys, all_steps.keys))]
        tags = among_several(tags, member, issued)
        return cls(tags, reach(tags, cluster), folder, all_steps)

    @property
    def name(self) -> str:
        return str(self.folder.absolute()) if self.folder else ", ".join(self.tags.inputs)

    @property
    def timeline(self) -> Timeline:
        return self.tags.timeline

    @property
    def grid(self) -> Grid:
        return self.tags.grid

    @property
    def cadence(self) -> int:
        return own_cadence(self.timeline)

    @cached_property
    def _rows(self) -> Rows:
        """The rows of its steps among all the catalogue's."""
        return rows_among(self.tags, self.all_steps) if self.all_steps else np.arange(len(self.tags))

    @property
    def series(self) -> dict[str, str]:
        """The series of its first step, as the catalogue's tables name it."""
        if not self.all_steps:
            return {}
        return {name: str(column[0]) for name, column in self.all_steps[self._rows[:1]].columns().items()}

    @cached_property
    def _stored(self) -> RaggedArray | None:
        return stored_spans(self.folder, self.tags, self.all_steps) if self.folder and self.all_steps else None

    def stream(self, blocks: Sequence[Rows], names: Collection[str] = ()) -> Any:
        """Each block's stream of spans. A block may be empty, and must then not be read."""
        blocks = [rows if len(rows) else np.zeros(1, np.intp) for rows in blocks]
        if self._stored:
            return one_a_block([Stored({MASK: self._stored}, self._rows[rows]) for rows in blocks])
        streams = self.tags.stream(blocks, [TAGS.key, COVERAGE.key])
        return each_block(_Spanned, streams, one_a_block([bool(self.grid.periodic)] * len(blocks)), label="spans")

    @cached_property
    def _objects(self) -> tuple[Rows, Numbers] | None:
        """The row of the objects' table at which each step begins, and each object's track."""
        if not self.folder or not (path := self.folder / OBJECTS_TABLE).exists():
            return None
        timeline = self.all_steps or self.timeline
        steps = pd.DataFrame({"time": timeline.iso(), **timeline.columns()}).astype(str)
        step_index = pd.MultiIndex.from_frame(steps)
        counts = np.zeros(len(steps), np.intp)
        tracks, last = [], 0
        kinds = {"track": np.int32} | dict.fromkeys(steps, str)
        with pd.read_csv(path, usecols=[*kinds], dtype=kinds, chunksize=_ROWS_AT_ONCE) as parts:
            for part in parts:
                rows = step_index.get_indexer(pd.MultiIndex.from_frame(part[[*steps]]))
                if (np.diff(rows, prepend=last) < 0).any():
                    raise altered(path, "its times are not those of the masks, in order")
                counts = counts + np.bincount(rows, minlength=len(counts))
                last = rows.max(initial=last)
                tracks.append(part["track"].to_numpy())
        return np.append(0, counts.cumsum()), np.concatenate([np.zeros(0, np.int32), *tracks])

    @property
    def has_tracks(self) -> bool:
        """Masks that are remapped again need not have the objects that were found."""
        return self._objects is not None and bool(self._stored or not self.grid.own_cells)

    def tracks_of(self, rows: Rows, objects: Rows, counts: Rows) -> Numbers:
        """The tracks of the ``objects``, which are numbered from 1 among the ``counts`` of their steps."""
        assert self.folder
        assert self._objects
        starts, tracks = self._objects
        rows = self._rows[rows]
        if (np.diff(starts)[rows] != counts).any():
            raise altered(self.folder / OBJECTS_TABLE, "its objects are not those of the masks")
        return tracks[starts[rows] + objects - 1]


@dataclass(frozen=True)
class _Spanned:
    tags: Stream
    periodic: bool

    def __iter__(self) -> Iterator[Arrays]:
        for fields in self.tags:
            maps = np.nan_to_num(covered_tags(fields[TAGS.key], fields.get(COVERAGE.key)), nan=MISSING).astype(np.int8)
            yield {MASK: ragged(numbered_spans(one, self.periodic)[0] for one in maps)}
