"""From files to time-ordered fields of one box."""

from ardask.archive.index import Archive
from ardask.archive.indexing import index_archive
from ardask.archive.lazy import normalise, open_archive
from ardask.archive.paths import Inputs
from ardask.archive.quantities import IVT, IWV, TAGS, Quantity
from ardask.archive.reading import Fields, read_fields

__all__ = [
    "IVT", "IWV", "TAGS", "Archive", "Fields", "Inputs", "Quantity",
    "index_archive", "normalise", "open_archive", "read_fields",
]  # fmt: skip
