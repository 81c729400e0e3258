"""``features``, ``detect`` and ``fill`` on a few simulated steps, as one kind of thing."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scenes import scene

import ardask
from ardask.commands.tour import SAMPLE

RELEASED = Path(__file__).parents[1] / "released"
MODEL = RELEASED / "format-1/auto.model"


@cache
def simulated(steps=18):
    return xr.load_dataset(SAMPLE / "unseen/SIMULATED.iwv.nc4").drop_encoding().isel(time=slice(80, 80 + steps))


@dataclass(frozen=True)
class Job:
    name: str

    @property
    def data(self):
        data = simulated().copy(deep=True)
        if self.name == "fill":
            data.IWV[:, -3:, -3:] = np.nan
            data.IWV[:15, 0, 0] = np.nan  # The last steps widen the domain.
            for step, one in enumerate(data.IWV):
                one[:, 3 * step : 3 * step + 9] = np.nan
        if self.name in ("bard", "tempest", "track"):
            ivt = scene(18).assign_coords(time=data.time)
            tags = (ivt > 400).astype("i1").drop_attrs(deep=False)
            return xr.Dataset({"IVT": ivt} | ({"ar_binary_tag": tags} if self.name == "track" else {}))
        return data[["IVT"]] if self.name == "scheme" else data

    def __call__(self, inputs, output, **options):
        if self.name in ("scheme", "bard", "tempest"):
            options |= {"region": "ne-pacific", "ids": True, "scheme": None if self.name == "scheme" else self.name}
            return ardask.detect_rivers(inputs, None, output, **options).summary
        if self.name == "track":
            return ardask.track_rivers(inputs, output, data=inputs, ids=True, **options).summary
        if self.name == "detect":
            return ardask.detect_rivers(inputs, MODEL, output, **options).summary
        return {"features": ardask.write_features, "fill": ardask.fill_archive}[self.name](inputs, output, **options)

    def store(self, output):
        return output if self.name in ("features", "fill") else output / "detections.zarr"

    def assert_same(self, output, clean, tolerance=0, but=()):
        """The ``tolerance`` is for a network's results from another processor."""
        stores = (xr.open_zarr(self.store(one)).compute() for one in (output, clean))
        xr.testing.assert_allclose(*stores, rtol=0, atol=tolerance)
        assert {path.name for path in output.glob("[!.]*")} == {path.name for path in clean.glob("[!.]*")}
        for table in clean.glob("*.csv"):
            pd.testing.assert_frame_equal(pd.read_csv(output / table.name), pd.read_csv(table))
        for mask in clean.glob("*.nc*"):
            xr.testing.assert_equal(*(xr.load_dataset(one, drop_variables=but) for one in (output / mask.name, mask)))


JOBS = [Job(name) for name in ("features", "detect", "fill", "scheme")]
GLOBAL_JOBS = [Job(name) for name in ("bard", "tempest", "track")]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
