"""Sites' series, gathered into as many bins as a figure can show."""

import numpy as np

from ardask.core.timeline import DAY, Timeline
from ardask.core.types import Floats, Rows
from ardask.figures.page import Drawing, template
from ardask.kernels.scale import IVT_A_RANK

_WIDTH, _HEIGHT = 900, 120  # as in series.svg
_MOST_TICKS = 10


class Overview:
    """Each bin has its highest IVT, and the share of its steps with an AR."""

    def __init__(self, timeline: Timeline, cadence: int, sites: int) -> None:
        steps = (timeline.seconds - timeline.seconds[0]) // cadence
        self.steps_a_bin = int(steps[-1]) // _WIDTH + 1
        self._bins, self._timeline = steps // self.steps_a_bin, timeline
        self._width = _WIDTH / (self._bins[-1] + 1)
        self._ivt = np.full((self._bins[-1] + 1, sites), np.nan, np.float32)
        self.tagged, self.known = np.zeros((2, *self._ivt.shape), np.int32)

    def add(self, rows: Rows, ivt: Floats, shares: Floats) -> None:
        bins, starts = np.unique(self._bins[rows], return_index=True)
        self._ivt[bins] = np.fmax(self._ivt[bins], np.fmax.reduceat(ivt, starts))
        self.tagged[bins] += np.add.reduceat(shares > 0, starts, dtype=np.int32)
        self.known[bins] += np.add.reduceat(~np.isnan(shares), starts, dtype=np.int32)

    def drawings(self, names: list[str]) -> list[Drawing]:
        ticks = self._ticks()
        return [Drawing(name, self._svg(site, ticks)) for site, name in enumerate(names)]

    def _svg(self, site: int, ticks: list[tuple[str, int]]) -> str:
        ivt, tagged, known = self._ivt[:, site], self.tagged[:, site], self.known[:, site]
        stride = IVT_A_RANK * int(np.nanmax(ivt, initial=0) // (6 * IVT_A_RANK) + 1)
        top = stride * int(np.nanmax(ivt, initial=stride) // stride + 1)
        is_seen = ~np.isnan(ivt)
        points = zip(
            np.where(np.append(False, is_seen[:-1]), "L", "M")[is_seen].tolist(),
            ((np.flatnonzero(is_seen) + 0.5) * self._width).round(1).tolist(),
            (_HEIGHT * (1 - ivt[is_seen] / top)).round().astype(int).tolist(),
            strict=True,
        )
        return template("series.svg").render(
            line="".join(f"{pen}{x} {y}" for pen, x, y in points),
            shaded=self._bars(tagged / known.clip(1)),
            unknown=self._bars(1.0 * ~is_seen),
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
        """At the starts of years, months or days."""
        days = np.ptp(self._timeline.seconds) / DAY
        length = 4 if days > 1100 else 7 if days > 80 else 10
        _, rows = np.unique(self._timeline.seconds // DAY, return_index=True)
        labels, first = np.unique(self._timeline[rows].iso().astype(f"U{length}"), return_index=True)
        chosen = slice(int(len(labels) > 2), None, -(-len(labels) // _MOST_TICKS))
        return [
            (label, round(self._bins[row] * self._width))
            for label, row in zip(labels[chosen], rows[first][chosen], strict=True)
        ]
