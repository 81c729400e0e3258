"""Each step's objects, measured where they are found: while the maps are still at hand."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.shore import Shoreline
from ardask.core.grid import Grid
from ardask.core.timeline import Timeline
from ardask.core.types import Rows
from ardask.detectors.interface import FOOTPRINT, Detection, Footprint
from ardask.engine.stage import Block, Output, Stage, ragged
from ardask.fields.quantities import FLUX, IVT, IWV
from ardask.kernels import axes
from ardask.kernels.flow import FLOWS, Spacing, flows, spacing_of
from ardask.kernels.runs import Geometry, component_strengths, geometry_of
from ardask.kernels.spans import SPAN, Spans, numbered_spans, tagged_values, values_at
from ardask.reading.streams import Arrays, picked

# For each step: its mask as spans, with the number of their object from 1, or MISSING; those objects; the
# highest packed value of any known cell; and any IVT in its tagged cells.
MASK, SHAPES, HIGHEST, INSIDE = "mask", "shapes", "highest", "ivt_inside"
STRENGTHS = ("peak_ivt", "mean_ivt", "peak_iwv", "mean_iwv")
COLUMNS = (*axes.MEASURES, *STRENGTHS, *FLOWS)
SHAPE = np.dtype([(name, "<f4") for name in COLUMNS])


@dataclass(frozen=True)
class Measurer:
    footprint: Footprint
    grid: Grid  # the input's

    @property
    def outputs(self) -> dict[str, Output]:
        return {
            MASK: Output((), SPAN, ragged=True),
            SHAPES: Output((), SHAPE, ragged=True),
            INSIDE: Output((), np.uint16, ragged=True),
            HIGHEST: Output((), np.uint16),
        }

    @cached_property
    def _geometry(self) -> tuple[Geometry, axes.Sphere, Spacing]:
        return geometry_of(self.grid), axes.sphere_of(self.grid), spacing_of(self.grid)

    def __call__(self, packed: NDArray[Any], fields: Arrays) -> dict[str, NDArray[Any]]:
        """Measure each step's objects. Their strengths are from any IVT, components and IWV among the ``fields``."""
        steps = (self._of_step(one, picked(fields, step)) for step, one in enumerate(packed))
        found = dict(zip((MASK, SHAPES, INSIDE), map(ragged, zip(*steps, strict=True)), strict=True))
        return found | {HIGHEST: np.array([*map(self.footprint.highest, packed)], np.uint16)}

    def _of_step(self, packed: NDArray[Any], fields: Arrays) -> tuple[Spans, NDArray[np.void], NDArray[np.uint16]]:
        geometry, sphere, spacing = self._geometry
        spans, runs, count = numbered_spans(self.footprint.tags(packed, self.grid), geometry.periodic)
        shapes = np.full((count, len(COLUMNS)), np.nan, np.float32)
        shapes[:, : len(axes.MEASURES)] = axes.measure(runs, count, sphere)[0]
        for first, quantity in (("peak_ivt", IVT), ("peak_iwv", IWV)):
            if quantity.key in fields:
                shapes[:, COLUMNS.index(first) :][:, :2] = component_strengths(
                    runs, count, geometry, fields[quantity.key]
                )
        flux = [np.ascontiguousarray(fields[one.key]) for one in FLUX if one.key in fields]
        if len(flux) == len(FLUX):
            shapes[:, -len(FLOWS) :] = flows(runs, count, geometry, spacing, *flux)
        inside = tagged_values(spans, flux[0]) if IVT.key in fields else np.zeros(0, np.uint16)
        return spans, shapes.view(SHAPE)[:, 0], inside


def measurer_of(detection: Detection, grid: Grid) -> Measurer | None:
    return Measurer(detection.footprint, grid) if detection.footprint else None


def stages_of(detection: Detection, shoreline: Shoreline) -> tuple[Stage, Stage | None]:
    """A detector's stages, wrapped to give also what a catalogue takes from them."""
    measurer = measurer_of(detection, shoreline.shore.grid)
    if not detection.decide:
        return _Observing(detection.observe, shoreline, measurer), None
    second = _Deciding(detection.decide, measurer) if measurer else detection.decide
    return _Observing(detection.observe, shoreline, None), second


@dataclass(frozen=True)
class _Observing(Stage):
    activity = "first pass"

    observe: Stage
    shoreline: Shoreline
    measurer: Measurer | None

    @property
    def reads(self) -> Collection[str]:
        return list(dict.fromkeys([*self.observe.reads, *self.shoreline.reads]))

    @cached_property
    def outputs(self) -> Mapping[str, Output]:
        observed = dict(self.observe.outputs)
        if self.measurer and self.measurer.footprint.unit == 1:
            del observed[FOOTPRINT]  # The mask says it all.
        return observed | dict(self.shoreline.outputs) | (self.measurer.outputs if self.measurer else {})

    def coords(self) -> dict[str, Any]:
        return self.observe.coords() | self.shoreline.coords()

    def __call__(self, block: Block) -> Arrays:
        found = self.observe(block)
        if not self.measurer:
            return {**found, **self.shoreline(block)}
        measured = self.measurer(found[FOOTPRINT], block.fields)
        covered = np.array([values_at(spans, self.shoreline.shore.cells) > 0 for spans in measured[MASK]])
        return {**found, **self.shoreline(block, covered), **measured}


@dataclass(frozen=True)
class _Deciding(Stage):
    activity = "detecting"

    decide: Stage
    measurer: Measurer

    @property
    def reads(self) -> Collection[str]:
        return {*self.decide.reads, "iwv"}

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {**self.decide.outputs, **self.measurer.outputs}

    def coords(self) -> dict[str, Any]:
        return self.decide.coords()

    def context(self, timeline: Timeline) -> tuple[Rows, Rows] | None:
        return self.decide.context(timeline)

    def __call__(self, block: Block) -> Arrays:
        found, measurer = self.decide(block), self.measurer
        iwv = measurer.footprint.grid.convert(block.fields["iwv"][block.wanted], measurer.grid)
        return {**found, **measurer(found[FOOTPRINT], {IWV.key: iwv})}
