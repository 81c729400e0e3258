"""What all the schemes share: rules that tag cells, and need no training."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ardask.core.errors import ArdaskError, UnfitError
from ardask.core.grid import Grid
from ardask.core.types import Bools
from ardask.detectors.interface import FOOTPRINT, Detection, Detector, Footprint, Tagger
from ardask.engine.stage import Block, Output
from ardask.fields.quantities import FLUX, IVT, Quantity
from ardask.reading.source import Source
from ardask.reading.streams import Arrays
from ardask.tabular.tables import Table

_WIDER = "30 by 40 degrees or more, and choose your coast with --region"


class Setting(NamedTuple):
    default: float
    low: float
    high: float


class Scheme(Detector):
    key: ClassVar[str]
    paper: ClassVar[str]
    known: ClassVar[Mapping[str, Setting]]
    needs: ClassVar[tuple[Quantity, ...]] = (IVT,)  # Its tagger is given these, and each step's time.
    fields: ClassVar[tuple[Quantity, ...]] = FLUX  # those, and what gives strengths. The first sets the steps

    def __init__(self, settings: Mapping[str, Any], parameters: Table | None = None) -> None:
        """The ``settings`` are among the ``known`` ones."""
        self.settings = {name: float(one.default) for name, one in self.known.items()}
        for name, text in settings.items():
            setting = self.known[name]
            self.settings[name] = float(pd.to_numeric(text, errors="coerce"))
            if not setting.low <= self.settings[name] <= setting.high:
                raise ArdaskError(f"{name} must be a number from {setting.low:g} to {setting.high:g}, not {text!r}")

    @property
    def name(self) -> str:
        return f"ardask_{self.key}"

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return self.fields

    def fields_of(self, source: Source) -> tuple[Quantity, ...]:
        return tuple(one for one in self.fields if one in source.quantities)

    def needs_companions(self, source: Source) -> bool:
        return self.needs != source.quantities[:1]

    @property
    def identity(self) -> Mapping[str, Any]:
        return {"scheme": self.key, **self.settings}

    @property
    def record(self) -> Mapping[str, str | float]:
        return {"scheme": self.key, "references": self.paper, **self.settings}

    @property
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        return f"The scheme {self.key} follows {self.paper}. Schemes differ widely in what they call an AR.", []

    def require_fields(self, source: Source) -> None:
        if lacking := [one for one in self.needs if source.lacks(one)]:
            raise UnfitError(
                f"{self.key} needs the {' and the '.join(one.title for one in lacking)}, which this input lacks; "
                f"give that too, or name it with {' '.join(f'--var {one.role}=NAME' for one in lacking)}"
                + "".join(f"\n{remark}" for remark in source.remarks[:2])
            )

    def coverage(self, grid: Grid) -> Bools | None:
        """Where it looks, if not everywhere. A grid that it cannot judge is refused."""
        reach = self._reach(grid)
        if grid.covered is None:
            return reach
        return grid.covered if reach is None else reach & grid.covered

    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        tagger = self._fit(grid, folder)
        if grid.covered is not None or grid.moves:
            tagger = _WithinDomain(replace(tagger.footprint, coverage=self.coverage(grid)), tagger)
        return Detection(tagger, None, tagger.footprint)

    def _reach(self, grid: Grid) -> Bools | None:
        """Its coverage, were the grid a whole box."""
        return self._fit(grid, None).footprint.coverage

    @abstractmethod
    def _fit(self, grid: Grid, folder: Path | None) -> Tagger: ...


@dataclass(frozen=True)
class _WithinDomain(Tagger):
    """Beyond a domain the air is taken as dry and still, so its edge only ends a component, as a box's does."""

    footprint: Footprint
    tagger: Tagger

    @property
    def reads(self) -> Collection[str]:
        return self.tagger.reads

    @property
    def outputs(self) -> Mapping[str, Output]:
        return self.tagger.outputs

    def __call__(self, block: Block) -> Arrays:
        grid, first = self.footprint.grid, block.fields[next(iter(self.reads))]
        beyond = np.isnan(first) if grid.moves or grid.covered is None else ~grid.covered
        dry = {name: np.where(beyond, np.float32(0), block.fields[name]) for name in self.reads}
        found = self.tagger(replace(block, fields=dry))
        cells = found[FOOTPRINT]
        if grid.moves:
            cells[beyond] = self.footprint.unknown
        if self.footprint.coverage is not None:
            cells[:, ~self.footprint.coverage] = 0
        return {**found, **self.packed(cells)}


def has_room(grid: Grid, length: float) -> bool:
    return bool(np.hypot(*grid.extent) > length)


def require_room(grid: Grid, length: float) -> None:
    if not has_room(grid, length):
        raise UnfitError(
            f"an AR is over {length:,.0f} km long, and none could fit in this input ({grid}); give {_WIDER}"
        )


def remarks_on_room(grid: Grid, length: float) -> list[str]:
    if min(grid.extent) >= length:
        return []
    north, east = grid.extent
    return [
        f"The input is only {north:,.0f} by {east:,.0f} km, so most ARs are cut too short to count, and their "
        f"frequency is far too low. Give {_WIDER}."
    ]
