"""Small feature stores with a known amount of information about their labels."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter1d
from zarr.codecs import Crc32cCodec

from ardask.core.timeline import Timeline
from ardask.formats.stores import FEATURES, KIND

PARAMETERS = {"region": {"name": "test"}, "step": 0.25, "every": None, "resolution": 1.0}


def weather(random, steps, columns):
    """Unit-variance series that stay alike for about a day of 3-hourly steps."""
    series = gaussian_filter1d(random.normal(size=(steps, columns)), 4, axis=0)
    return series / series.std(axis=0)


def synthetic(steps=800, signal=2.0, *, start="2001-01-01", freq="3h", calendar="standard", seed=0):
    """Features, and labels of which a quarter are ARs. ``signal`` is how far an AR shifts some columns."""
    random = np.random.default_rng(seed)
    cause = weather(random, steps, 1)[:, 0]
    y = cause > np.quantile(cause, 0.75)
    h0, h1, curves = (weather(random, steps, 9) + signal * y[:, None] * (np.arange(9) < 4) for _ in range(3))
    features = xr.Dataset(
        {
            "image_h0": (("time", "birth_h0", "persistence_h0"), h0.reshape(-1, 3, 3).astype("f4")),
            "image_h1": (("time", "birth_h1", "persistence_h1"), h1.reshape(-1, 3, 3).astype("f4")),
            "evolution": (("time", "level"), curves.astype("f4")),
            "valid": ("time", np.ones(steps, bool)),
        },
        {
            "time": xr.date_range(start, periods=steps, freq=freq, calendar=calendar),
            "lat": [20.0, 21],
            "lon": [-150.0],
            "work_lat": [20.0, 21],
            "work_lon": [-150.0],
        },
        {KIND: FEATURES, "format_version": 1, "complete": True, "parameters": PARAMETERS},
    )
    return features, xr.DataArray(y.astype(float), {"time": features["time"]}, "time")


def timeline_of(data):
    return Timeline.from_dates(data["time"])


def write_inputs(folder, features, labels):
    """The two files that a user would have."""
    layout = {"compressors": [Crc32cCodec()], "chunk_key_encoding": {"name": "default", "separator": "."}}
    with warnings.catch_warnings(action="ignore"):  # that consolidated metadata is not yet in the Zarr 3 standard
        features.to_zarr(folder / "features.zarr", encoding={name: dict(layout) for name in features.variables})
    table = pd.DataFrame({"time": timeline_of(labels).iso(), "ar": labels.to_numpy().astype(int)})
    table.to_csv(folder / "labels.csv", index=False)
    return folder / "features.zarr", folder / "labels.csv"
