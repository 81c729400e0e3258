"""The schemes' kernels, and the whole global ``detect``, in units of the library pipeline. Run it idle.

ARCHIVE is a folder of yearly folders of ARTMIP files, from 1980 on.
"""

import argparse
import multiprocessing
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from benchmark_features import WORKERS, library_pipeline, ms_a_step
from measuring import header, measure, row
from threadpoolctl import threadpool_limits

import ardask
from ardask.core.region import WHOLE_INPUT
from ardask.core.timeline import Timeline
from ardask.detectors.schemes import SCHEME_CLASSES, Bard
from ardask.engine.stage import Block, Stage
from ardask.fields.quantities import IVT
from ardask.reading.opening import open_source


def tagged(tagger: Stage, timeline: Timeline, maps: np.ndarray) -> object:
    rows = np.arange(len(maps))
    return tagger(Block({IVT.key: maps}, timeline[rows], rows, rows))


def compare_kernels(paths: list[Path], published: Path | None) -> None:
    source = open_source(paths[:32], WHOLE_INPUT, ardask.Cluster.ambient().map, (IVT,))
    ruler = ms_a_step(lambda some: [*map(library_pipeline, some)], np.array(paths[:32]), 3)
    schemes = {f"`{key}`": scheme({}) for key, scheme in SCHEME_CLASSES.items()}
    schemes |= {"`bard`, published ensemble": Bard({}, published)} if published else {}
    header("one core, one global map", "ms", "library pipelines")
    row("library pipeline", f"{ruler:.1f}", 1)
    for name, scheme in schemes.items():
        tag = partial(tagged, scheme.on(source.grid).observe, source.timeline)
        ms = ms_a_step(tag, source.load()[IVT.key], 3)
        row(name, f"{ms:.1f}", f"{ms / ruler:.2f}")


def compare_commands(archive: Path, paths: list[Path], runs: list[str]) -> None:
    with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
        start = time.perf_counter()
        done = sum(pool.imap_unordered(library_pipeline, paths[:2928], chunksize=32))
        ruler = (time.perf_counter() - start) / done
    header("scheme", "steps", "s", "library pipelines", "driver, GB", "worker, GB", "on disk, GB")
    for scheme, years in (run.split(":") for run in runs):
        last = 1979 + int(years)
        steps = sum(int(path.parent.name) <= last for path in paths)
        with tempfile.TemporaryDirectory() as folder:
            options = ("--scheme", scheme, "--end", last, "--workers", WORKERS)
            cost = measure("-m", "ardask.detect", archive, "-o", folder, *options)
            size = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e9
        figures = (cost.seconds / ruler / steps, cost.driver_gb, cost.worker_gb, size)
        row(f"`{scheme}`", f"{steps:,}", f"{cost.seconds:.0f}", *(f"{one:.2f}" for one in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--parameters", type=Path, help="TECA-BARD's published ensemble")
    parser.add_argument("--runs", nargs="*", default=["bard:38", "tempest:38"], metavar="SCHEME:YEARS")
    args = parser.parse_args()
    paths = sorted(args.archive.rglob("*.nc"))
    with threadpool_limits(1):
        compare_kernels(paths, args.parameters)
        compare_commands(args.archive, paths, args.runs)


if __name__ == "__main__":
    main()
