"""A catalogue's masks as its store has them: spans, on the grid that they were found on."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ardask.catalogue.objects import MASK
from ardask.core.series import numbered
from ardask.core.timeline import Timeline
from ardask.core.types import Rows
from ardask.engine.chunks import RaggedArray
from ardask.engine.store import RAGGED
from ardask.fields.lineage import labels_of
from ardask.formats.stores import CATALOGUE_STORE, read_attributes
from ardask.kernels.spans import SPAN
from ardask.reading.source import Source


def rows_among(tags: Source, held: Timeline) -> Rows:
    """The row in a catalogue's store of each of these steps of its mask files, or -1."""
    timeline = tags.timeline
    if timeline.series is None and held.series is not None:
        timeline = replace(timeline, series=numbered(tags.origins(), labels_of(tags.lineage), held.is_forecast))
    return pd.Index(held.keys).get_indexer(timeline.keys)


def stored_spans(folder: Path, tags: Source, held: Timeline) -> RaggedArray | None:
    """The store's masks, if they are whole and on these files' grid. They cost a tenth of what the maps do."""
    store = folder / CATALOGUE_STORE
    made = read_attributes(store)
    if rows_among(tags, held).min() < 0 or (tags.grid.own_cells and made["grid"] != str(tags.grid)):
        return None
    array = RaggedArray(store / RAGGED / MASK, ("time",), (made["block"],), SPAN)
    return array if all(map(array.is_intact, range(-(-len(held) // made["block"])))) else None
