"""Every command and its Python counterpart, at three sizes, against the bare read of its input. Run it idle.

SIMULATED is a folder with iwv/ and tags/ of the North Atlantic. It is tiled, with noise, to yearly ERA5-like files
(0.5 degrees, packed, latitude descending) for western-europe: a grid, layout and region that nothing was tuned to.
"""

import argparse
import shutil
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray as xr
from measuring import header, measure, row

from ardask.gaps.hiding import swaths

REGION = "western-europe"
LAT, LON = np.arange(60, 24.9, -0.5), np.arange(-70, 4.1, 0.5)
YEAR = 2928
EFFORT = 0.05
# The words of the command, the Python that does the same, and the folder that both must read.
JOBS = {
    "check": (f"iwv --region {REGION}", "check_archive('iwv', R)", "iwv"),
    "plot": (f"iwv -o out.png --region {REGION}", "plot_step('iwv', 'out.png', R)", ""),
    "features": (
        f"iwv -o out.zarr --region {REGION}",
        "extract_features(ardask.open_archive('iwv', R)).compute()",
        "iwv",
    ),
    "labels": (f"tags -o out.csv --region {REGION} --rule landfall", "make_labels('tags', R, 'landfall')", "tags"),
    "train": (
        f"features.zarr --labels tags --rule landfall --effort {EFFORT} -o out.model",
        f"train_model('features.zarr', 'tags', rule='landfall', effort={EFFORT})",
        "",
    ),
    "compare": (
        "features.zarr --labels labels.csv --methods knn logistic climatology -o out",
        "compare_methods('features.zarr', 'labels.csv', 'out', methods=['knn', 'logistic', 'climatology'])",
        "",
    ),
    "detect": ("iwv --model model -o out", "detect_rivers('iwv', 'model', 'out')", "iwv"),
    "fill": (f"holed -o out.zarr --region {REGION}", "fill_archive('holed', 'out.zarr', R)", "holed"),
}
KEPT = {"features": ("out.zarr", "features.zarr"), "labels": ("out.csv", "labels.csv"), "train": ("out.model", "model")}


def write_inputs(simulated: Path, folder: Path, steps: int) -> None:
    iwv = xr.load_dataset(min((simulated / "iwv").iterdir()))["IWV"].interp(lat=LAT, lon=LON).astype(np.float32)
    tags = xr.load_dataset(min((simulated / "tags").iterdir()))["ar_binary_tag"].sel(lat=LAT, lon=LON, method="nearest")
    rng, times = np.random.default_rng(0), pd.date_range("1980", periods=steps, freq="3h", unit="s")
    packing = {"dtype": "int16", "scale_factor": 0.002, "add_offset": 50.0, "_FillValue": -32767}
    for start in range(0, steps, YEAR):
        coords = {"time": times[start : start + YEAR], "lat": LAT, "lon": LON}
        rows = np.arange(len(coords["time"])) % len(iwv)
        noise = 1 + 0.02 * rng.standard_normal((len(rows), len(LAT), len(LON)), np.float32)
        whole = xr.DataArray(iwv.to_numpy()[rows] * noise, coords, name="tcwv")
        parts = {
            "iwv": (whole, packing),
            "holed": (whole.where(~swaths(coords["time"].asi8, LAT, LON, 0.3)), packing),
            "tags": (xr.DataArray(tags.to_numpy()[rows], coords, name=tags.name), {"zlib": True}),
        }
        for name, (array, storage) in parts.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            chunks = {"chunksizes": (1, len(LAT), len(LON))}
            array.to_netcdf(folder / name / f"{start:07}.nc", encoding={array.name: storage | chunks})


def bare_read(folder: Path) -> float:
    start = time.perf_counter()
    for path in folder.iterdir():
        with h5py.File(path) as file:
            file["tcwv" if "tcwv" in file else "ar_binary_tag"][:]
    return time.perf_counter() - start


def clear(folder: Path) -> None:
    for path in folder.glob("out*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def time_job(name: str, folder: Path) -> list[str]:
    words, call, read = JOBS[name]
    clear(folder)
    python = measure("-c", f"import ardask; R = {REGION!r}; ardask.{call}", cwd=folder)
    clear(folder)
    command = measure("-m", "ardask", name, *words.split(), cwd=folder)
    if name in KEPT and not (folder / KEPT[name][1]).exists():
        (folder / KEPT[name][0]).rename(folder / KEPT[name][1])
    cells = [text for cost in (command, python) for text in (f"{cost.seconds:.1f}", f"{cost.peak_gb:.2f}")]
    return [*cells, f"{bare_read(folder / read):.2f}" if read else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("simulated", type=Path)
    parser.add_argument("work", type=Path, help="for the inputs, which are kept for the next run")
    parser.add_argument("--steps", nargs="+", type=int, default=(248, YEAR, 10 * YEAR))
    parser.add_argument("--only", nargs="*", choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    for steps in args.steps:
        if not (args.work / str(steps)).exists():
            write_inputs(args.simulated, args.work / str(steps), steps)
    header("job", "steps", "command, s", "GB", "Python, s", "GB", "bare read, s")
    for name in args.only:
        for steps in args.steps:
            row(name, f"{steps:,}", *time_job(name, args.work / str(steps)))


if __name__ == "__main__":
    main()
