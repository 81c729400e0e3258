"""Sites' series, gathered into as many bins as a figure can show."""

import numpy as np

from ardask.core.timeline import DAY, Timeline
from ardask.core.types import Floats, Rows
from ardask.figures.page import Drawing, template
from ardask.kernels.scale import IVT_A_RANK

_WIDTH, _HEIGHT = 900, 120  # as in series.svg
_MOST_TICKS = 10


class Overview:
    """Each bin has its highest IVT, and the share of its steps with an AR.

    Forecasts show their latest issue, with a line for each member.
    """

    def __init__(self, timeline: Timeline, cadence: int, sites: int) -> None:
        self.is_shown, self._lines = np.ones(len(timeline), bool), np.zeros(len(timeline), np.intp)
        if timeline.is_forecast:
            self.is_shown = timeline.issues.seconds == timeline.issues.seconds.max()
            self._lines = np.cumsum(np.append(False, ~timeline.goes_on & self.is_shown[:-1]))
        self.timeline, shown = timeline, timeline.seconds[self.is_shown]
        self.steps_a_bin = int(np.ptp(shown) // cadence) // _WIDTH + 1
        self._bins = (timeline.seconds - shown.min()) // cadence // self.steps_a_bin
        self._width = _WIDTH / (count := self._bins[self.is_shown].max() + 1)
        self._ivt = np.full((count, self._lines[-1] + 1, sites), np.nan, np.float32)
        self._tagged, self._known = np.zeros((2, count, sites), np.int32)
        self.steps = np.zeros((2, sites), np.int64)  # with an AR, and known
        self.has_ivt = np.zeros(len(timeline), bool)  # whether a step has IVT at any site

    def add(self, rows: Rows, ivt: Floats, shares: Floats) -> None:
        own, counts = self.is_shown[rows], (shares > 0, ~np.isnan(shares))
        self.steps += np.sum(counts, axis=1)
        self.has_ivt[rows] = ~np.isnan(ivt).all(axis=1)
        np.fmax.at(self._ivt, (self._bins[rows[own]], self._lines[rows[own]]), ivt[own])
        for total, values in zip((self._tagged, self._known), counts, strict=True):
            np.add.at(total, self._bins[rows[own]], values[own].astype(np.int32))

    def drawings(self, names: list[str]) -> list[Drawing]:
        ticks = self._ticks()
        return [Drawing(name, self._svg(site, ticks)) for site, name in enumerate(names)]

    def _svg(self, site: int, ticks: list[tuple[str, int]]) -> str:
        ivt, tagged, known = self._ivt[..., site].T, self._tagged[:, site], self._known[:, site]
        stride = IVT_A_RANK * int(np.nanmax(ivt, initial=0) // (6 * IVT_A_RANK) + 1)
        top = stride * int(np.nanmax(ivt, initial=stride) // stride + 1)
        is_seen = ~np.isnan(ivt)
        points = zip(
            np.where(np.pad(is_seen[:, :-1], ((0, 0), (1, 0))), "L", "M")[is_seen].tolist(),
            ((is_seen.nonzero()[1] + 0.5) * self._width).round(1).tolist(),
            (_HEIGHT * (1 - ivt[is_seen] / top)).round().astype(int).tolist(),
            strict=True,
        )
        return template("series.svg").render(
            line="".join(f"{pen}{x} {y}" for pen, x, y in points),
            opacity=1 if len(ivt) < 4 else 0.45,
            shaded=self._bars(tagged / known.clip(1)),
            unknown=self._bars(1.0 * ~is_seen.any(axis=0)),
            levels=[(level, round(_HEIGHT * (1 - level / top))) for level in range(0, top + 1, stride)],
            ticks=ticks,
        )

    def _bars(self, heights: Floats) -> str:
        """One outline, which steps only where they change."""
        tops = (_HEIGHT * (1 - heights)).round().astype(int)
        changes = np.flatnonzero(np.diff(tops, prepend=_HEIGHT))
        corners = zip((changes * self._width).round(1).tolist(), tops[changes].tolist(), strict=True)
        return f"M0 {_HEIGHT}{''.join(f'H{x}V{y}' for x, y in corners)}H{_WIDTH}V{_HEIGHT}z"

    def _ticks(self) -> list[tuple[str, int]]:
        """Ticks stand at the starts of years, months or days."""
        shown = np.flatnonzero(self.is_shown)
        shown = shown[np.argsort(self.timeline.seconds[shown])]
        days = np.ptp(self.timeline.seconds[shown]) / DAY
        length = 4 if days > 1100 else 7 if days > 80 else 10
        rows = shown[np.unique(self.timeline.seconds[shown] // DAY, return_index=True)[1]]
        labels, first = np.unique(self.timeline[rows].iso().astype(f"U{length}"), return_index=True)
        chosen = slice(int(len(labels) > 2), None, -(-len(labels) // _MOST_TICKS))
        return [
            (label, round(self._bins[row] * self._width))
            for label, row in zip(labels[chosen], rows[first][chosen], strict=True)
        ]
