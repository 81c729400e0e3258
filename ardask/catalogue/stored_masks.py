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
    """Of some of a catalogue's mask files' steps, among all that its store holds; or -1."""
    own = tags.timeline
    if own.series is None and held.series is not None:
        own = replace(own, series=numbered(tags.origins(), labels_of(tags.lineage), held.is_forecast))
    return pd.Index(held.keys).get_indexer(own.keys)


def stored_spans(folder: Path, tags: Source, held: Timeline) -> RaggedArray | None:
    """If they are whole, and on the grid that these mask files are read on. They cost a tenth of what the maps do."""
    made = read_attributes(store := folder / CATALOGUE_STORE)
    if rows_among(tags, held).min() < 0 or (tags.grid.own_cells and made["grid"] != str(tags.grid)):
        return None
    array = RaggedArray(store / RAGGED / MASK, ("time",), (made["block"],), SPAN)
    return array if all(map(array.is_intact, range(-(-len(held) // made["block"])))) else None
