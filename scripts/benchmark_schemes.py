"""The schemes' kernels, and the whole global ``detect``, against a ruler of scripts/libraries.py. Run it idle.

On a folder of ARTMIP files the ruler is the library pipeline, and on any other netCDF files their bare read.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import libraries
import numpy as np
from benchmark_features import ANCHORS, ms_a_step
from libraries import WORKERS
from measuring import header, measure, row
from threadpoolctl import threadpool_limits

import ardask
from ardask.core.region import WHOLE_INPUT
from ardask.core.timeline import Timeline
from ardask.detectors.schemes import SCHEME_CLASSES, Bard
from ardask.engine.stage import Stage
from ardask.fields.quantities import IVT
from ardask.reading.opening import open_source
from ardask.reading.source import Source

_IN_PYTHON = (
    "import ardask, sys; ardask.detect_rivers(sys.argv[1], output=sys.argv[2], scheme=sys.argv[3], end=sys.argv[4])"
)


def tagged(tagger: Stage, timeline: Timeline, maps: np.ndarray) -> object:
    return tagger.of_each({IVT.key: maps}, timeline[: len(maps)])


def compare_kernels(source: Source, published: Path | None) -> None:
    schemes = {f"`{key}`": scheme({}) for key, scheme in SCHEME_CLASSES.items()}
    schemes |= {"`bard`, published ensemble": Bard({}, published)} if published else {}
    header(f"one core, {source.grid}", "ms")
    for name, scheme in schemes.items():
        tag = partial(tagged, scheme.on(source.grid).observe, source.timeline)
        row(name, f"{ms_a_step(tag, source.load()[IVT.key], 3):.1f}")


def compare_commands(archive: Path, timeline: Timeline, ruler: float, runs: list[str], in_python: bool) -> None:
    header("scheme", "steps", "s", f"rulers of {1e3 * ruler:.2f} ms a step", "driver, GB", "worker, GB", "on disk, GB")
    for scheme, years in (run.split(":") for run in runs):
        last = timeline.field("year")[0] + int(years) - 1
        steps = len(timeline.select(end=last))
        with tempfile.TemporaryDirectory() as folder:
            command = (
                "-m",
                "ardask.detect",
                archive,
                "-o",
                folder,
                "--scheme",
                scheme,
                "--end",
                last,
                "--workers",
                WORKERS,
            )
            cost = measure("-c", _IN_PYTHON, archive, folder, scheme, last) if in_python else measure(*command)
            size = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e9
        figures = (cost.seconds / ruler / steps, cost.driver_gb, cost.worker_gb, size)
        row(f"`{scheme}`", f"{steps:,}", f"{cost.seconds:.0f}", *(f"{one:.2f}" for one in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--kernels", action="store_true", help="time those too")
    parser.add_argument("--parameters", type=Path, help="TECA-BARD's published ensemble, for its kernel")
    parser.add_argument(
        "--runs", nargs="*", default=["tempest:10", "bard:10", "persistence:10"], metavar="SCHEME:YEARS"
    )
    parser.add_argument("--python", action="store_true", help="call detect_rivers with no cluster, and not the command")
    args = parser.parse_args()
    paths, source = (
        sorted(args.archive.rglob("*.nc")),
        open_source(args.archive, WHOLE_INPUT, ardask.Cluster.ambient().map, (IVT,)),
    )
    ruler = libraries.timed_apart(args.archive, ANCHORS if paths[0].name.startswith("ARTMIP") else None, 2928)
    if args.kernels:
        with threadpool_limits(1):
            compare_kernels(source[:32], args.parameters)
    compare_commands(args.archive, source.timeline, ruler, args.runs, args.python)


if __name__ == "__main__":
    main()
