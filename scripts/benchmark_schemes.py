"""Whole commands on ERA5 and ARTMIP files, against the rulers of scripts/libraries.py. Run it idle.

It writes its table into docs/speed.md, and the headline into the README.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libraries
from benchmark_features import ANCHORS
from measuring import measure, publish, write_sites

import ardask
from ardask.core.choices import ALL, RELATIVE_SCHEMES
from ardask.core.region import WHOLE_INPUT
from ardask.fields.quantities import FLUX
from ardask.reading.opening import open_source

# Each job, and the years of the archive that it is given. `climatology` comes before those that need it.
JOBS = {
    "ERA5": {"tempest": 1, "bard": 1, "persistence": 1, "sites": 1, "attribute": 1},
    "ARTMIP": {"climatology": 3, "guan-waliser": 1, "all": 1, "tempest": 10, "bard": 10, "features": 38},
}
# In rulers, from other machines.
OTHERS = {
    ("ERA5", "tempest"): ("TempestExtremes", 5.8),
    ("ARTMIP", "tempest"): ("TempestExtremes", 8.9),
    ("ARTMIP", "bard"): ("TECA-BARD", 630),
    ("ARTMIP", "features"): ("the best pipeline of libraries", 1),
}


class Timing(NamedTuple):
    files: str
    job: str
    steps: int
    seconds: float
    rulers: float
    memory: float


def command(job: str, archive: Path) -> list[object]:
    if job in ("sites", "attribute"):
        return [job, "tempest", "--data", archive, "--at=sites.csv" if job == "sites" else "--var=viwve", "-o", job]
    if job in ("features", "climatology"):
        return [job, archive, "-o", "limits.nc" if job == "climatology" else "features.zarr"]
    limits = ["--climatology", "limits.nc"] if job in (*RELATIVE_SCHEMES, ALL) else []
    return ["detect", archive, "--scheme", job, *limits, "-o", job]


def timings(files: str, archive: Path) -> Iterator[Timing]:
    timeline = open_source(archive, WHOLE_INPUT, ardask.Cluster.ambient().map, FLUX).timeline
    ruler = libraries.timed_apart(archive, ANCHORS if files == "ARTMIP" else None, 2928)
    with tempfile.TemporaryDirectory() as folder:
        write_sites(Path(folder), 300)
        for job, years in JOBS[files].items():
            last = timeline.field("year")[0] + years - 1
            words = [*command(job, archive.absolute()), "--end", last, "--workers", libraries.WORKERS]
            cost, steps = measure("-m", "ardask", *words, cwd=Path(folder)), len(timeline.select(end=last))
            timing = Timing(files, job, steps, cost.seconds, cost.seconds / ruler / steps, cost.peak_gb)
            print(timing, flush=True)
            yield timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("era5", type=Path, help="a folder of both flux components")
    parser.add_argument("artmip", type=Path, help="a folder of ten years or more")
    args = parser.parse_args()
    found = [*timings("ERA5", args.era5), *timings("ARTMIP", args.artmip)]
    rows = (
        (one.files, f"`{one.job}`", f"{one.steps:,}", f"{one.seconds:.0f}", f"{one.rulers:.2g}", f"{one.memory:.1f}")
        for one in found
    )
    publish("docs/speed.md", "schemes", ("input", "job", "steps", "s", "rulers", "GB"), rows)
    headline = []
    for one in found:
        if (one.files, one.job) in OTHERS:
            other, rulers = OTHERS[one.files, one.job]
            ratio = f"**{float(f'{rulers / one.rulers:.2g}'):g} times** as fast as {other}"
            headline.append((f"`{one.job}`", f"{one.files} files, {one.steps:,} steps", f"{one.seconds:.0f} s", ratio))
    publish("README.md", "headline", ("on 2 cores", "input", "time", "speed"), headline)


if __name__ == "__main__":
    main()
