"""How each scheme behaves: the tables of docs/choosing.md."""

import argparse
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import xarray as xr
from measuring import header, row

import ardask
from ardask.core.choices import PERSISTENCE, RELATIVE_SCHEMES, SCHEMES
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Box
from ardask.fields.quantities import EAST_IVT, IVT, IWV, NORTH_IVT
from ardask.kernels.runs import number_objects
from ardask.reading.opening import open_source

BOXES = [ardask.load_region(name).box for name in ("ne-pacific", "western-europe", "chile", "new-zealand")]
CAPS = [Box(50, 90, -180, 180), Box(-90, -50, -180, 180)]


class Record:
    def __init__(self, inputs: list[Path]) -> None:
        source = open_source(inputs, WHOLE_INPUT, ardask.Cluster.ambient().map, (IVT, EAST_IVT, NORTH_IVT, IWV)).whole()
        self.grid: Grid = source.grid
        coords = {"time": source.timeline.dates(), "lat": self.grid.lat, "lon": self.grid.lon}
        self.fields = xr.Dataset({name: xr.DataArray(maps, coords) for name, maps in source.load().items()})
        self.ivt = self.fields[IVT.key]
        self.lat = np.abs(self.grid.lat)[:, None]
        self.tags = cache(self._tags)

    @cached_property
    def climatology(self) -> xr.Dataset:
        return ardask.make_climatology(self.fields, short=True)

    def _tags(self, scheme: str, factor: float = 1, box: Box = WHOLE_INPUT.box) -> np.ndarray:
        """On the whole grid, from a run on the box alone."""
        rows, columns, _ = box.cut(self.grid.lat, self.grid.lon)
        tags = np.zeros(self.ivt.shape, bool)
        data = self.fields.isel(lat=rows, lon=columns).map(lambda one: one if one.name == IWV.key else factor * one)
        climatology = self.climatology if scheme in RELATIVE_SCHEMES else None
        found = ardask.tag_rivers(data, scheme, climatology=climatology)["ar_binary_tag"]
        tags[:, rows[:, None], columns] = found == 1
        return tags

    def area(self, cells: np.ndarray) -> float:
        return float((cells.sum(axis=0) * self.grid.areas()).sum())

    def share(self, tags: np.ndarray, cells: np.ndarray) -> str:
        return f"{100 * self.area(tags & cells) / self.area(cells):.1f} %"

    def strong(self, scheme: str) -> str:
        return self.share(self.tags(scheme), (self.ivt.to_numpy() >= 750) & (self.lat > 30))

    def polar(self, scheme: str, caps: list[Box]) -> str:
        tags = np.any([self.tags(scheme, 1, cap) for cap in caps], axis=0)
        return self.share(tags, (self.ivt.to_numpy() >= 150) & (self.lat > 70))

    def lost_in_boxes(self, scheme: str) -> str:
        lon, lat = np.meshgrid(self.grid.lon, self.grid.lat)
        kept = np.concatenate([self.tags(scheme, 1, box) for box in BOXES])
        return self.share(~kept, np.concatenate([self.tags(scheme) & box.holds(lat, lon) for box in BOXES]))

    def in_small_boxes(self, height: int, width: int) -> tuple[str, str]:
        """What persistence loses, and adds, in boxes that tile both storm tracks."""
        lon, lat = np.meshgrid(self.grid.lon, self.grid.lat)
        boxes = [
            Box(middle - height / 2, middle + height / 2, west, west + width)
            for middle in (-42, 42)
            for west in range(-180, 180 - width + 1, max(width, 20))
        ]
        own = np.array([self._tags(PERSISTENCE, 1, box) for box in boxes]).any(axis=0)
        whole = self.tags(PERSISTENCE) & np.any([box.holds(lat, lon) for box in boxes], axis=0)
        return self.share(~own, whole), self.share(~whole, own)

    def lost_when_wetter(self, scheme: str) -> str:
        return self.share(~self.tags(scheme, 1.25), self.tags(scheme))

    def growth_when_wetter(self, scheme: str) -> str:
        return f"{100 * (self.area(self.tags(scheme, 1.25)) / self.area(self.tags(scheme)) - 1):+.0f} %"

    def fleeting(self, scheme: str) -> str:
        tags, lone, count = self.tags(scheme), 0, 0
        for before, now, after in zip(tags, tags[1:], tags[2:], strict=False):
            numbers = number_objects(now, self.grid.periodic)
            count += numbers.max()
            lone += numbers.max() - len(np.intersect1d(numbers[now & before], numbers[now & after]))
        return f"{100 * lone / count:.0f} %"

    def agreement(self, scheme: str, path: Path) -> str:
        """The reference leaves out both the scheme and ours."""
        if scheme == PERSISTENCE or scheme in RELATIVE_SCHEMES:
            return "-"
        given = xr.load_dataset(path)[["guan_waliser", "mundhenk"]].to_dataarray()
        given = given.assign_coords(lon=(given["lon"] + 180) % 360 - 180).sortby(["lat", "lon"]).to_numpy()
        steps = (given >= 0).all(axis=(0, 2, 3))
        votes = (given == 1).sum(axis=0) + sum(self.tags(one) for one in SCHEMES[1:4] if one != scheme)
        agreed = votes[steps] >= 2
        pair = (self.tags(one)[steps] for one in (scheme, PERSISTENCE))
        return ", ".join(f"{self.area(tags & agreed) / self.area(tags | agreed):.2f}" for tags in pair)


def table(title: str, schemes: Sequence[str], measures: dict[str, Callable[[str], str]]) -> None:
    def cell(measure: Callable[[str], str], scheme: str) -> str:
        try:
            return measure(scheme)
        except ardask.ArdaskError:
            return "refuses"

    header(title, *(f"`{scheme}`" for scheme in schemes))
    for name, measure in measures.items():
        row(name, *(cell(measure, scheme) for scheme in schemes))


def on_any_grid(record: Record) -> dict[str, Callable[[str], str]]:
    return {
        "area beyond 30 degrees with IVT of 750 or more that is tagged": record.strong,
        "AR area that is lost when IVT is 25 % higher": record.lost_when_wetter,
        "the change in all AR area then": record.growth_when_wetter,
        "objects that lack an overlap in the step before or after": record.fleeting,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globe", type=Path, help="global IVT, or its components")
    parser.add_argument("--box", type=Path, nargs="+", help="a regional record of IVT")
    parser.add_argument("--others", type=Path, help="the globe's masks by guan_waliser and mundhenk, -1 where unknown")
    args = parser.parse_args()
    globe = Record([args.globe])
    measures = on_any_grid(globe) | {
        "AR area of the global run that is lost in runs on four presets' boxes": globe.lost_in_boxes,
        "area beyond 70 degrees with IVT of 150 or more that is tagged": lambda one: globe.polar(
            one, [WHOLE_INPUT.box]
        ),
        "the same, in runs on the caps beyond 50 degrees": lambda one: globe.polar(one, CAPS),
    }
    if args.others:
        name = "IoU with the cells that 2 of 4 other schemes tag: the scheme's, then that of `persistence`"
        measures[name] = lambda one: globe.agreement(one, args.others)
    table("the globe", SCHEMES[:7], measures)
    header("a box's degrees of latitude by longitude", "AR area of the global run that is lost", "its own that is new")
    for height, width in ((10, 10), (30, 8), (20, 20), (30, 40), (40, 60)):
        row(f"{height} x {width}", *globe.in_small_boxes(height, width))
    if args.box:
        table("the box", SCHEMES[:4], on_any_grid(Record(args.box)))


if __name__ == "__main__":
    main()
