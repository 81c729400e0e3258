"""Repeat a short feature store and its labels, with noise, to the length of a long record.

For timing only: the copies leak across any split, so scores on the result mean nothing.

    python scripts/tile_simulated.py FEATURES.zarr LABELS.csv -o FOLDER [--steps 109568]
"""

import argparse
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from zarr.codecs import Crc32cCodec, ZstdCodec

from ardask.tabular.tables import write_csv
from ardask.train.examples import Examples, load_examples

ARTMIP_STEPS = 109_568
NOISE = 0.05
CHUNK_STEPS = 512
DOTTED_KEYS = {"name": "default", "separator": "."}


def tiled(examples: Examples, steps: int) -> tuple[xr.Dataset, pd.DataFrame]:
    """3-hourly steps from 1980. The noise is relative, so that no copies are equal and empty pixels stay empty."""
    rows = np.arange(steps) % len(examples.y)
    times = pd.date_range("1980-01-01", periods=steps, freq="3h")
    store = examples.features.drop_encoding().isel(time=examples.positions[rows]).chunk(time=CHUNK_STEPS)
    random = da.random.default_rng(0)
    for name, variable in list(store.items()):
        if variable.dtype.kind == "f":
            noise = random.standard_normal(variable.shape, chunks=variable.chunks, dtype=np.float32)
            store[name] = variable.copy(data=(variable.data * (1 + NOISE * noise)).astype(variable.dtype))
    labels = pd.DataFrame({"time": times.strftime("%Y-%m-%dT%H:%M:%S"), "ar": examples.y[rows].astype(int)})
    return store.assign_coords(time=times), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features")
    parser.add_argument("labels")
    parser.add_argument("-o", "--output", type=Path, required=True, help="receives features.zarr and labels.csv")
    parser.add_argument("--steps", type=int, default=ARTMIP_STEPS)
    args = parser.parse_args()
    store, labels = tiled(load_examples(args.features, args.labels), args.steps)
    layout = {"compressors": [ZstdCodec(level=1), Crc32cCodec()], "chunk_key_encoding": DOTTED_KEYS}
    encoding = {name: dict(layout) for name in store.variables}
    with warnings.catch_warnings(action="ignore"):  # that consolidated metadata is not yet in the Zarr 3 standard
        store.to_zarr(args.output / "features.zarr", mode="w-", encoding=encoding, write_empty_chunks=True)
    write_csv(labels, args.output / "labels.csv")


if __name__ == "__main__":
    main()
