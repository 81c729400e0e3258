"""A forecast of 50 members and 60 leads against a plain record of the same maps.

GLOBE is the simulated one. Run it idle.
"""

import argparse
from pathlib import Path

import libraries
import numpy as np
import pandas as pd
import xarray as xr
from measuring import header, measure, row, work_folder, write_sites

MEMBERS, LEADS = 50, 60


def write_inputs(globe: Path, work: Path) -> None:
    fluxes = xr.load_dataset(globe)[["uIVT", "vIVT"]].drop_encoding().isel(time=slice(0, 2 * LEADS, 2))
    times, leads = pd.date_range("2001", periods=MEMBERS * LEADS, freq="6h"), pd.to_timedelta(6 * np.arange(LEADS), "h")
    storage = {name: {"zlib": True, "complevel": 1, "chunksizes": (1, *one.shape[1:])} for name, one in fluxes.items()}
    for member in range(MEMBERS):
        own = fluxes.roll(lon=member // 4 - 6) * (0.9 + member / 250)
        forms = {
            "record": own.assign_coords(time=times[member * LEADS :][:LEADS]),
            "forecast": own.rename(time="step").assign_coords(step=leads, time=times[0], number=member),
        }
        for name, form in forms.items():
            (work / name).mkdir(exist_ok=True)
            form.to_netcdf(work / name / f"{member:02}.nc", encoding=storage)
    write_sites(work, 300)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globe", type=Path)
    parser.add_argument("--work", type=Path, help="keep the inputs and results here")
    args = parser.parse_args()
    with work_folder(args.work) as work:
        write_inputs(args.globe, work)
        jobs = {
            "detect": "detect {0} --scheme persistence --region western-europe -o {0}-out",
            "sites": "sites {0}-out --data {0} --at sites.csv -o {0}-sites",
        }
        header("job", "record, s", "forecast, s", "ratio")
        for name, words in jobs.items():
            commands = (
                ("-m", "ardask", *words.format(one).split(), "--workers", libraries.WORKERS)
                for one in ("record", "forecast")
            )
            record, forecast = (measure(*one, cwd=work).seconds for one in commands)
            row(f"`{name}`", f"{record:.1f}", f"{forecast:.1f}", f"{forecast / record:.2f}")


if __name__ == "__main__":
    main()
