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
from ardask.catalogue.tables import OBJECTS_TABLE
from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Region
from ardask.core.timeline import Timeline
from ardask.core.types import Mask, Numbers, Rows
from ardask.detectors.cadence import own_cadence
from ardask.engine.chunks import RaggedArray
from ardask.engine.cluster import Cluster
from ardask.engine.covering import open_tags, reach
from ardask.engine.stage import ragged
from ardask.engine.store import RAGGED, Stored, stored_timeline
from ardask.fields.quantities import COVERAGE, TAGS
from ardask.formats.stores import CATALOGUE_STORE, STEPS_TABLE, read_attributes
from ardask.kernels.shares import MISSING
from ardask.kernels.spans import SPAN, numbered_spans
from ardask.reading.coverage import covered_tags
from ardask.reading.opening import Inputs
from ardask.reading.source import Source
from ardask.reading.streams import Arrays, Stream, each_block, one_a_block
from ardask.showing.lookup import altered

type AnyCatalogue = Catalogue | Catalogues | Inputs
_ROWS_AT_ONCE = 200_000


def folder_of(catalogue: AnyCatalogue) -> Path | None:
    """If it is one of ours, which must be finished."""
    given = catalogue[0] if isinstance(catalogue, list | tuple) and len(catalogue) == 1 else catalogue
    given = given.folder if isinstance(given, Catalogue | Catalogues) else given
    if (
        not isinstance(given, str | os.PathLike)
        or not ((folder := Path(given).expanduser()) / CATALOGUE_STORE).exists()
    ):
        return None
    if not (folder / STEPS_TABLE).exists():
        raise ArdaskError(f"{folder}: is an unfinished catalogue; run the command that made it again")
    return folder


@dataclass(frozen=True, eq=False)
class Masks:
    tags: Source
    coverage: Mask
    folder: Path | None

    @classmethod
    def open(cls, catalogue: AnyCatalogue, cluster: Cluster) -> Self:
        given: Any = catalogue.folder if isinstance(catalogue, Catalogue | Catalogues) else catalogue
        region = WHOLE_INPUT
        if folder := folder_of(catalogue):
            if not (given := mask_files(folder, TAG_FILES)):
                raise ArdaskError(f"{folder}: has no masks; make a catalogue with a scheme, or a model that gives them")
            # Objects are numbered in the order of the box that they were found in.
            made = read_attributes(folder / CATALOGUE_STORE)["parameters"]
            region = Region.from_dict(made["region"]) if "model" in made else region
        tags = open_tags(given, region, cluster).whole()
        return cls(tags, reach(tags, cluster), folder)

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
    def _stored(self) -> RaggedArray | None:
        """The spans in its store, if those are whole. They cost a tenth of what its maps do."""
        if not self.folder or not (kept := stored_timeline(store := self.folder / CATALOGUE_STORE)):
            return None
        array = RaggedArray(store / RAGGED / MASK, ("time",), (read_attributes(store)["block"],), SPAN)
        is_whole = all(map(array.is_intact, range(-(-len(kept) // array.chunk[0]))))
        return array if is_whole and np.array_equal(kept.keys, self.timeline.keys) else None

    def stream(self, blocks: Sequence[Rows], names: Collection[str] = ()) -> Any:
        """See ``Steps``. A block may be empty, and must then not be read."""
        blocks = [rows if len(rows) else np.zeros(1, np.intp) for rows in blocks]
        if self._stored:
            return one_a_block([Stored({MASK: self._stored}, rows) for rows in blocks])
        streams = self.tags.stream(blocks, [TAGS.key, COVERAGE.key])
        return each_block(_Spanned, streams, one_a_block([bool(self.grid.periodic)] * len(blocks)), label="spans")

    @cached_property
    def _objects(self) -> tuple[Rows, Numbers] | None:
        """Where each step's begin, and their tracks."""
        if not self.folder or not (path := self.folder / OBJECTS_TABLE).exists():
            return None
        stamps, counts, tracks, last = pd.Index(self.timeline.iso()), np.zeros(len(self.tags), np.intp), [], 0
        with pd.read_csv(path, usecols=["time", "track"], dtype={"track": np.int32}, chunksize=_ROWS_AT_ONCE) as parts:
            for part in parts:
                if (np.diff(rows := stamps.get_indexer(part["time"]), prepend=last) < 0).any():
                    raise altered(path, "its times are not those of the masks, in order")
                counts, last = counts + np.bincount(rows, minlength=len(counts)), rows.max(initial=last)
                tracks.append(part["track"].to_numpy())
        return np.append(0, counts.cumsum()), np.concatenate([np.zeros(0, np.int32), *tracks])

    @property
    def has_tracks(self) -> bool:
        return self._objects is not None

    def tracks_of(self, rows: Rows, objects: Rows, counts: Rows) -> Numbers:
        """The ``objects`` are numbered from 1 among the ``counts`` of their steps."""
        assert self.folder
        assert self._objects
        starts, tracks = self._objects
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
