"""Reading a one-step file without parsing it, when all but its maps are byte for byte those of one already parsed.

Such a twin has the same variables, axes, attributes and offsets, so it is checked as fully as by parsing, in a
tenth of the time. Any other file is parsed.
"""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.reading.containers import Container
from ardask.reading.source import Source

_MOST_METADATA = 256 * 1024


@dataclass(frozen=True)
class Pattern:
    source: Source
    size: int
    metadata: list[tuple[int, bytes]]  # with its offsets
    first_row: int
    offset: int  # of that row
    rows: NDArray[Any]  # a buffer, from that row to the box's last

    @classmethod
    def of(cls, path: str, container: Container, source: Source) -> Self | None:
        roles = [role for role in source.layout.roles if source.sizes[role] > 1]
        payloads = container.payloads()
        if roles != ["latitude", "longitude"] or source.layout.variable not in payloads:
            return None
        size = os.path.getsize(path)
        edges = [0, *(edge for start, length, _ in sorted(payloads.values()) for edge in (start, start + length)), size]
        spans = [(start, end - start) for start, end in zip(edges[::2], edges[1::2], strict=True) if end > start]
        if sum(length for _, length in spans) > _MOST_METADATA:
            return None
        metadata = []
        with open(path, "rb") as file:
            for start, length in spans:
                file.seek(start)
                metadata.append((start, file.read(length)))
        offset, _, dtype = payloads[source.layout.variable]
        first, last = int(source.window.rows.min()), int(source.window.rows.max())
        rows = np.empty((last - first + 1, source.sizes["longitude"]), dtype)
        return cls(source, size, metadata, first, offset + first * rows[0].nbytes, rows)

    def read(self, path: str) -> NDArray[Any] | None:
        """The raw step of a twin, as (1, lat, lon); None for any other file."""
        try:
            with open(path, "rb", buffering=0) as file:
                if file.seek(0, os.SEEK_END) != self.size:
                    return None
                for start, expected in self.metadata:
                    file.seek(start)
                    if file.read(len(expected)) != expected:
                        return None
                file.seek(self.offset)
                if file.readinto(self.rows.data) != self.rows.nbytes:
                    return None
        except OSError:
            return None
        window = self.source.window
        return self.rows.take(window.columns, axis=1)[None, window.rows - self.first_row]
