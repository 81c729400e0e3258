"""The cells that half of several schemes tag."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.core.choices import CONSENSUS, SCHEMES
from ardask.core.grid import Grid
from ardask.core.revisions import REVISIONS
from ardask.core.types import Rows
from ardask.detectors.interface import Detection, Detector, Footprint, Tagger
from ardask.detectors.scheme import Scheme
from ardask.engine.revising import EDITION
from ardask.engine.stage import Block, Output
from ardask.fields.lineage import MOISTURE, moisture_of
from ardask.fields.quantities import FLUX, Quantity
from ardask.kernels import voting
from ardask.kernels.runs import geometry_of
from ardask.reading.source import Source
from ardask.reading.streams import Arrays

_AREAS = "shared_area"


@dataclass(frozen=True, eq=False)
class Consensus(Detector):
    schemes: Mapping[str, Scheme]

    @property
    def name(self) -> str:
        return f"ardask_{CONSENSUS}"

    @property
    def voters(self) -> Mapping[str, Detector]:
        return self.schemes

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return FLUX

    def fields_of(self, source: Source) -> tuple[Quantity, ...]:
        """All that its schemes read, so that it is redone whenever one of them is."""
        return tuple(one for one in source.quantities if any(one in scheme.fields for scheme in self.schemes.values()))

    def strengths_of(self, source: Source) -> tuple[Quantity, ...]:
        return self.quantities

    def needs_companions(self, source: Source) -> bool:
        return any(one.needs_companions(source) for one in self.schemes.values())

    @property
    def identity(self) -> Mapping[str, Any]:
        return {"scheme": CONSENSUS}

    @property
    def edition(self) -> str:
        made = json.dumps([[one.identity, REVISIONS[key]] for key, one in self.schemes.items()], sort_keys=True)
        return f"the consensus of {', '.join(self.schemes)} ({hashlib.sha256(made.encode()).hexdigest()[:8]})"

    @property
    def record(self) -> Mapping[str, str | float]:
        # What a model that is trained on it should read.
        moisture = "relative" if {*map(moisture_of, self.schemes)} == {"relative"} else "absolute"
        return {"scheme": CONSENSUS, "schemes": ", ".join(self.schemes), EDITION: self.edition, MOISTURE: moisture}

    @property
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        return (
            f"A cell's probability is the share of the schemes {', '.join(self.schemes)} that tag it, among those that "
            "look at it. It is tagged from a half. The folder above has each scheme's catalogue, with its credit, and "
            "a report on where they differ.",
            [],
        )

    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        looking = np.zeros(grid.shape, np.uint8)
        for key, scheme in self.schemes.items():
            coverage = scheme.coverage(grid)
            looking[... if coverage is None else coverage] |= _bit(key)
        footprint = Footprint(grid, self.threshold, voting.WHOLE, None if looking.all() else looking > 0)
        return Detection(_Voting(footprint, tuple(self.schemes), looking), None, footprint)

    def iou(self, arrays: Mapping[str, Any], rows: Rows) -> pd.DataFrame:
        """The IoU of each pair, by area, over the cells and steps that both know, from its store's arrays."""
        places = [*map(SCHEMES.index, self.schemes)]
        areas = np.sum([part.sum(axis=0, dtype=float) for part in arrays[_AREAS].parts(rows)], axis=0)
        both, tagged = areas[:, places][:, :, places]
        either = tagged + tagged.T - both
        return pd.DataFrame(both / np.where(either > 0, either, np.nan), [*self.schemes], [*self.schemes])


def _bit(key: str) -> int:
    return 1 << SCHEMES.index(key)


@dataclass(frozen=True)
class _Voting(Tagger):
    footprint: Footprint
    schemes: tuple[str, ...]
    looking: voting.Bits

    @property
    def reads(self) -> Collection[str]:
        return self.schemes

    @property
    def outputs(self) -> Mapping[str, Output]:
        meaning = "km2 that two schemes both tag (0), and that the first tags and the second knows (1)"
        areas = Output(("overlap", "first_scheme", "second_scheme"), np.float32, {"long_name": meaning})
        return {**super().outputs, _AREAS: areas}

    def coords(self) -> dict[str, Any]:
        numbers = np.arange(voting.MOST_VOTERS), {"long_name": f"place among {', '.join(SCHEMES)}"}
        axes = {name: (name, *numbers) for name in ("first_scheme", "second_scheme")}
        return super().coords() | axes | {"overlap": ("overlap", np.arange(2))}

    def __call__(self, block: Block) -> Arrays:
        shares, areas = np.empty((len(block.timeline), *self.looking.shape), np.uint16), []
        geometry = geometry_of(self.footprint.grid)
        for step, of_step in enumerate(shares):
            tagged, unknown = np.zeros((2, *of_step.shape), np.uint8)
            for key in self.schemes:
                if (spans := block.fields[key][step]) is None:
                    unknown |= _bit(key)
                else:
                    voting.mark(spans, _bit(key), tagged, unknown)
            areas.append(voting.vote(tagged, unknown, self.looking, geometry, of_step))
        return self.packed(shares) | {_AREAS: np.array(areas)}
