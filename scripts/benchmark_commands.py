"""Every command and its Python counterpart, on a month and a decade, against the bare read. Run it idle.

Unless it is given --only or --steps, it writes its table into docs/speed.md.

SIMULATED is the folder of simulated runs. They are tiled, with noise, to layouts and grids that nothing was tuned to:
the North Atlantic to yearly ERA5-like files for western-europe (0.5 degrees, packed, latitude descending), and the
globe to CMIP-like ones of IVT's components (2 by 2.5 degrees, packed, with no leap days).
"""

import argparse
import shutil
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray as xr
from measuring import measure, publish, write_sites

from ardask.gaps.hiding import swaths

REGION = "western-europe"
LAT, LON = np.arange(60, 24.9, -0.5), np.arange(-70, 4.1, 0.5)
YEAR = 2928
EFFORT = 0.05
# The words of the command, the Python that does the same, and the folder that both must read.
JOBS = {
    "check": (f"check iwv --region {REGION}", "check_archive('iwv', R)", "iwv"),
    "features": (f"features iwv -o out.zarr --region {REGION}", "write_features('iwv', 'out.zarr', R)", "iwv"),
    "extract_features": ("", "extract_features(ardask.open_archive('iwv', R)).compute()", "iwv"),
    "labels": (
        f"labels tags -o out.csv --region {REGION} --rule landfall",
        "make_labels('tags', R, 'landfall')",
        "tags",
    ),
    "train": (
        f"train features.zarr --labels tags --rule landfall --effort {EFFORT} -o out.model",
        f"train_model('features.zarr', 'tags', rule='landfall', effort={EFFORT})",
        "",
    ),
    "compare": (
        "compare features.zarr --labels labels.csv --methods knn logistic climatology -o out",
        "compare_methods('features.zarr', 'labels.csv', 'out', methods=['knn', 'logistic', 'climatology'])",
        "",
    ),
    "detect --model": ("detect iwv --model model -o out", "detect_rivers('iwv', 'model', 'out')", "iwv"),
    "detect": ("detect ivt -o out", "detect_rivers('ivt', output='out')", "ivt"),
    "detect, three schemes": (
        "detect ivt --scheme persistence,tempest,reid -o out",
        "detect_rivers('ivt', output='out', scheme='persistence,tempest,reid')",
        "ivt",
    ),
    "climatology": ("climatology ivt --short -o out.nc", "make_climatology('ivt', 'out.nc', short=True)", "ivt"),
    "tag_rivers": ("", "tag_rivers('ivt').ar_binary_tag.mean().compute()", "ivt"),
    "track": ("track tags --data iwv -o out", "track_rivers('tags', 'out', data='iwv')", "tags iwv"),
    "score": (
        f"score tags --against tags --region {REGION} -o out",
        "score_catalogue('tags', 'tags', 'out', region=R)",
        "tags tags",
    ),
    "sites": (
        "sites globe --data ivt --at sites.csv -o out",
        "measure_sites('globe', 'ivt', 'sites.csv', 'out')",
        "ivt",
    ),
    "attribute": (
        "attribute tags --data iwv --var tcwv -o out",
        "attribute_field('tags', 'iwv', 'out', var='tcwv')",
        "tags iwv",
    ),
    "change": ("change globe globe -o out", "compare_periods('globe', 'globe', 'out')", ""),
    "outlines": ("outlines globe --end 1980-01 -o out", "write_outlines('globe', 'out', end='1980-01')", ""),
    "plot": (
        "plot ivt --catalogue globe --track 9 -o out.png",
        "plot_rivers('ivt', 'out.png', catalogue='globe', track=9)",
        "",
    ),
    "plot, 40 frames": (
        "plot ivt --catalogue globe --end 1980-01-05 -o out.gif",
        "plot_rivers('ivt', 'out.gif', catalogue='globe', end='1980-01-05')",
        "",
    ),
    "plot --topology": (f"plot iwv --topology -o out.png --region {REGION}", "plot_step('iwv', 'out.png', R)", ""),
    "fill": (f"fill holed -o out.zarr --region {REGION}", "fill_archive('holed', 'out.zarr', R)", "holed"),
    "fill, a table": ("fill table.csv -o out.csv", "fill_table('table.csv', 'out.csv')", ""),
}
# The outputs that later jobs read.
KEPT = {
    "features": ("out.zarr", "features.zarr"),
    "labels": ("out.csv", "labels.csv"),
    "train": ("out.model", "model"),
    "detect": ("out", "globe"),
}


def write_transport(simulated: Path, folder: Path, steps: int) -> None:
    globe = xr.load_dataset(min((simulated / "global").iterdir()))[["uIVT", "vIVT"]].drop_encoding()
    globe = globe.interp(lat=np.arange(-89, 90, 2.0), lon=globe.lon[0].item() + np.arange(0, 360, 2.5)).astype(
        np.float32
    )
    times = xr.date_range("1980", periods=steps, freq="3h", calendar="noleap", use_cftime=True)
    packing = {"dtype": "int16", "scale_factor": 0.2, "_FillValue": -32767, "chunksizes": (1, 90, 144)}
    rng, length = np.random.default_rng(0), globe.sizes["time"]
    (folder / "ivt").mkdir()
    write_sites(folder, 100)
    for start in range(0, steps, YEAR):
        # To and fro, so that no step jumps.
        rows = np.abs((np.arange(start, min(start + YEAR, steps)) + length - 1) % (2 * length - 2) - length + 1)
        part = (
            globe.isel(time=rows).assign_coords(time=times[start : start + YEAR]).rename(uIVT="intuaw", vIVT="intvaw")
        )
        part *= 1 + 0.02 * rng.standard_normal(part["intuaw"].shape, np.float32)
        part.to_netcdf(folder / f"ivt/{start:07}.nc", encoding=dict.fromkeys(part, packing))


def write_inputs(simulated: Path, folder: Path, steps: int) -> None:
    simulated = simulated / "n-atlantic"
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
        # 40 cells, as sensors.
        readings = pd.DataFrame(
            parts["holed"][0].to_numpy()[:, 20:45:5, 40:80:5].reshape(len(rows), -1), coords["time"]
        )
        readings.add_prefix("s").rename_axis("time").round(2).to_csv(folder / "table.csv", mode="a", header=not start)


def bare_read(folders: list[Path]) -> float:
    start = time.perf_counter()
    for path in (path for folder in folders for path in folder.iterdir()):
        with h5py.File(path) as file:
            for variable in (one for one in file.values() if one.ndim == 3):
                variable[:]
    return time.perf_counter() - start


def clear(folder: Path) -> None:
    for path in folder.glob("out*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def time_job(name: str, folder: Path) -> tuple[str, float]:
    """The command's and Python's seconds, as text, and the most memory that either took."""
    words, call, _ = JOBS[name]
    if name == "change" and int(folder.name) < YEAR:
        return "", 0
    clear(folder)
    costs = [measure("-c", f"import ardask; R = {REGION!r}; ardask.{call}", cwd=folder)]
    clear(folder)
    if words:
        costs.insert(0, measure("-m", "ardask", *words.split(), cwd=folder))
    if name in KEPT and not (folder / KEPT[name][1]).exists():
        (folder / KEPT[name][0]).rename(folder / KEPT[name][1])
    seconds = (f"{one.seconds:.1f}" if one.seconds < 10 else f"{one.seconds:.0f}" for one in costs)
    return ", ".join(seconds), max(one.peak_gb for one in costs)


def job_row(name: str, folders: list[Path]) -> list[str]:
    seconds, memory = zip(*(time_job(name, folder) for folder in folders), strict=True)
    read = [folders[-1] / one for one in JOBS[name][2].split()]
    title = "`{}`{}{}".format(*name.partition(",")) + ("" if JOBS[name][0] else ", in Python only")
    return [title, *seconds, f"{bare_read(read):.1f}" if read else "", f"{max(memory):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("simulated", type=Path)
    parser.add_argument("work", type=Path, help="for the inputs, which are kept for the next run")
    parser.add_argument("--steps", nargs="+", type=int)
    parser.add_argument("--only", nargs="*", choices=JOBS)
    args = parser.parse_args()
    sizes = args.steps or (248, 10 * YEAR)
    for steps in sizes:
        if not (args.work / str(steps)).exists():
            write_inputs(args.simulated, args.work / str(steps), steps)
            write_transport(args.simulated, args.work / str(steps), steps)
    rows = (job_row(name, [args.work / str(steps) for steps in sizes]) for name in args.only or JOBS)
    columns = ("job", *(f"{steps:,} steps" for steps in sizes), "bare read", "GB")
    publish(None if args.steps or args.only else "docs/speed.md", "commands", columns, rows)


if __name__ == "__main__":
    main()
